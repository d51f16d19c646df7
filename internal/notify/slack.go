package notify

import (
	"encoding/json"
	"regexp"
	"strings"

	"slipway/internal/display"
	"slipway/internal/notice"
)

// maxText keeps a message well below the size at which a chat cuts or refuses it.
const maxText = 1500

// slackBody uses only what Slack and its imitators read alike: text, and a link as <url|label>.
func slackBody(n notice.Notice, link string) []byte {
	body, _ := json.Marshal(map[string]any{ // strings cannot fail
		"text":         inert(n.Title) + "\n" + inert(n.Message) + "\n<" + strings.ReplaceAll(link, "&", "&amp;") + "|Open in Slipway>",
		"unfurl_links": false,
	})
	return body
}

// lookalikes replaces what starts markup. Escapes would not do: chats differ in which they undo, and when.
var lookalikes = strings.NewReplacer(
	"<", "‹", ">", "›", // <!channel>, <@U1>, <url|label>
	"@", "＠", // @channel, @here, @name, addresses of mail
	"[", "［", "]", "］", // [label](url), ![](image)
	"&", "＆", // &#64; is an @ in Markdown
	"`", "ˋ", "~", "∼", "#", "＃", "\\", "∖", // code that swallows the link below, channels, hashtags, escapes
)

// autolink finds the punctuation by which a chat takes bare text for an address: in a scheme, or in a host's name or number.
var autolink = regexp.MustCompile(`(?i):/|\.?(?:(?:mailto|\btel|xmpp):|www\.)|\.\pL|\d+\.\d+\.\d+\.\d`)

// inert makes text one line that can mention nobody and link to nothing, and still reads the same.
func inert(text string) string {
	line := display.Shorten(display.OneLine(text), maxText)
	return autolink.ReplaceAllStringFunc(lookalikes.Replace(line), strings.NewReplacer(".", "․", ":", "∶").Replace)
}

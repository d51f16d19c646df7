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

// slackBody uses only what all Slack-compatible chats support: text, and a link as <url|label>.
func slackBody(n notice.Notice, link string) []byte {
	lines := []string{inert(n.Title), inert(n.Message)}
	for _, detail := range n.Details {
		lines = append(lines, "• "+inert(detail))
	}
	links := "<" + strings.ReplaceAll(link, "&", "&amp;") + "|Open in Slipway>"
	if n.PullRequestURL != "" {
		links += " · <" + n.PullRequestURL + "|Open the pull request>"
	}
	body, _ := json.Marshal(map[string]any{ // strings cannot fail
		"text":         strings.Join(append(lines, links), "\n"),
		"unfurl_links": false,
	})
	return body
}

// lookalikes replaces markup characters with similar-looking ones. Escaping is unreliable, since chats unescape differently.
var lookalikes = strings.NewReplacer(
	"<", "‹", ">", "›", // <!channel>, <@U1>, <url|label>
	"@", "＠", // @channel, @here, @name, addresses of mail
	"[", "［", "]", "］", // [label](url), ![](image)
	"&", "＆", // &#64; is an @ in Markdown
	"`", "ˋ", "~", "∼", "#", "＃", "\\", "∖", // code that swallows the link below, channels, hashtags, escapes
)

// autolink matches the punctuation that makes a chat turn text into a link: in a scheme, a host name or an IP address.
var autolink = regexp.MustCompile(`(?i):/|\.?(?:(?:mailto|\btel|xmpp):|www\.)|\.\pL|\d+\.\d+\.\d+\.\d`)

// inert turns text into one line that reads the same, but cannot mention anyone or link to anything.
func inert(text string) string {
	line := display.Shorten(display.OneLine(text), maxText)
	return autolink.ReplaceAllStringFunc(lookalikes.Replace(line), strings.NewReplacer(".", "․", ":", "∶").Replace)
}

package auth

import (
	"cmp"
	"encoding/json"
	"strings"
)

const googleIssuer = "https://accounts.google.com"

// claims are those of an ID token, or of an answer from UserInfo.
type claims map[string]json.RawMessage

// text returns "" for a claim that is missing or is not text.
func (c claims) text(claim string) (text string) {
	_ = json.Unmarshal(c[claim], &text)
	return text
}

// says reports whether a claim is that boolean, which some providers write as text.
func (c claims) says(claim, boolean string) bool {
	return string(c[claim]) == boolean || c.text(claim) == boolean
}

// groups also takes one text, which is how some providers write a list of one.
func (c claims) groups(claim string) (list []string) {
	if claim == "email" && c.emailInDoubt() {
		return nil
	}
	if one := c.text(claim); one != "" {
		return []string{one}
	}
	_ = json.Unmarshal(c[claim], &list)
	return list
}

// omits reports whether the provider has left out a claim that has a value, as Microsoft Entra does with too many groups.
func (c claims) omits(claim string) bool {
	var elsewhere claims
	_ = json.Unmarshal(c["_claim_names"], &elsewhere)
	return c[claim] == nil && (elsewhere[claim] != nil || claim == "groups" && c.says("hasgroups", "true"))
}

// emailInDoubt reports whether the email may be someone else's. Anyone can open a Google account with an address
// at another host, and keep it when the mailbox is no longer theirs: Google answers only for Gmail and for Workspace.
func (c claims) emailInDoubt() bool {
	issuer := c.text("iss")
	google := issuer == googleIssuer || "https://"+issuer == googleIssuer
	return c.says("email_verified", "false") || google && c.text("hd") == "" && !strings.HasSuffix(c.text("email"), "@gmail.com")
}

// verifiedEmail returns "" unless the provider vouches for the email.
func (c claims) verifiedEmail() string {
	if !c.says("email_verified", "true") || c.emailInDoubt() {
		return ""
	}
	return c.text("email")
}

func (c claims) name(claim string) string {
	switch {
	case claim != "":
		return c.text(claim)
	case c.says("email_verified", "false"): // it may be anyone's
		return cmp.Or(c.text("preferred_username"), c.text("sub"))
	}
	return cmp.Or(c.text("email"), c.text("preferred_username"), c.text("sub"))
}

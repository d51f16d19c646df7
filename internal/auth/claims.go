package auth

import (
	"cmp"
	"encoding/json"
	"strings"
)

const googleIssuer = "https://accounts.google.com"

// claims are the claims of an ID token or of a UserInfo response.
type claims map[string]json.RawMessage

// text returns "" for a claim that is missing or is not text.
func (c claims) text(claim string) (text string) {
	_ = json.Unmarshal(c[claim], &text)
	return text
}

// says reports whether a claim has the given boolean value. Some providers send booleans as strings.
func (c claims) says(claim, boolean string) bool {
	return string(c[claim]) == boolean || c.text(claim) == boolean
}

// groups returns a list claim. It also accepts a string, which some providers send for a list of one.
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

// omits reports whether the provider left out a claim that does have a value, as Microsoft Entra does for a user with too many groups.
func (c claims) omits(claim string) bool {
	var elsewhere claims
	_ = json.Unmarshal(c["_claim_names"], &elsewhere)
	return c[claim] == nil && (elsewhere[claim] != nil || claim == "groups" && c.says("hasgroups", "true"))
}

// emailInDoubt reports whether the email may belong to someone else. Anyone can open a Google account with an address at
// another host, and keep it after losing the mailbox. Google is authoritative only for Gmail and Workspace addresses.
func (c claims) emailInDoubt() bool {
	issuer := c.text("iss")
	google := issuer == googleIssuer || "https://"+issuer == googleIssuer
	return c.says("email_verified", "false") || google && c.text("hd") == "" && !strings.HasSuffix(c.text("email"), "@gmail.com")
}

// verifiedEmail returns "" unless the provider has verified the email.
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
	case c.says("email_verified", "false"): // an unverified email could be anyone's
		return cmp.Or(c.text("preferred_username"), c.text("sub"))
	}
	return cmp.Or(c.text("email"), c.text("preferred_username"), c.text("sub"))
}

package auth

import (
	"encoding/json"
	"testing"
)

func TestAnEmailGivesARoleOnlyIfTheProviderAnswersForIt(t *testing.T) {
	const google, other = `"iss": "https://accounts.google.com", `, `"iss": "https://id.example.com", `
	for said, want := range map[string]struct{ verified, asGroup bool }{
		other + `"email": "a@example.com", "email_verified": true`:                       {true, true},
		other + `"email": "a@example.com", "email_verified": "true"`:                     {true, true},
		other + `"email": "a@example.com"`:                                               {false, true},
		other + `"email": "a@example.com", "email_verified": false`:                      {},
		google + `"email": "a@example.com", "email_verified": true, "hd": "example.com"`: {true, true},
		google + `"email": "a@gmail.com", "email_verified": true`:                        {true, true},
		google + `"email": "a@example.com", "email_verified": true`:                      {},
		`"iss": "accounts.google.com", "email": "a@example.com", "email_verified": true`: {},
	} {
		var c claims
		if err := json.Unmarshal([]byte("{"+said+"}"), &c); err != nil {
			t.Fatal(err)
		}
		if email, groups := c.verifiedEmail(), c.groups("email"); (email != "") != want.verified || (groups != nil) != want.asGroup {
			t.Errorf("%s: the email is %q, and as a group %q", said, email, groups)
		}
	}
}

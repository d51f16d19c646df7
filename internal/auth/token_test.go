package auth

import (
	"strings"
	"testing"
)

func TestATokenIs256FreshBits(t *testing.T) {
	if a, b := NewToken(), NewToken(); len(a) != 64 || a == b {
		t.Errorf("two tokens are %s and %s", a, b)
	}
}

func TestATokenIsStoredAsItsSHA256(t *testing.T) {
	if got := HashToken("abc"); got != "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad" {
		t.Errorf("the stored form is %s", got)
	}
}

func TestAFormTokenFitsOneSessionAndGivesNothingAway(t *testing.T) {
	session := NewToken()
	form := FormToken(session)
	if !SameToken(form, FormToken(session)) {
		t.Error("the token does not fit its own session")
	}
	for _, other := range []string{FormToken(NewToken()), HashToken(session), session, "", form[:32], strings.ToUpper(form)} {
		if SameToken(form, other) {
			t.Errorf("the token is the same as %q", other)
		}
	}
}

func TestADeviceTokenHoldsOnlyForThePasswordThatItWasMadeWith(t *testing.T) {
	token := NewDeviceToken("a hash")
	if !IsDeviceToken("a hash", token) {
		t.Error("it does not hold for its own")
	}
	for _, c := range [][2]string{{"the next hash", token}, {"a hash", "0" + token}, {"a hash", token + "0"}, {"a hash", ""}, {"a hash", "."}, {"", NewDeviceToken("")}} {
		if IsDeviceToken(c[0], c[1]) {
			t.Errorf("%q holds for the hash %q", c[1], c[0])
		}
	}
}

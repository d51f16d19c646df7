package auth

import "testing"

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

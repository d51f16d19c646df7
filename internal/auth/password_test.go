package auth

import (
	"strings"
	"testing"
)

var cheap = cost{memoryKiB: 8, passes: 1, threads: 1}

func TestANewHashIsSaltedArgon2idAtTheRecommendedCost(t *testing.T) {
	hash := HashPassword("hunter2")
	if !strings.HasPrefix(hash, "$argon2id$v=19$m=65536,t=3,p=4$") {
		t.Errorf("the hash is %s", hash)
	}
	if !CheckPassword(hash, "hunter2") {
		t.Error("the password does not match its own hash")
	}
	if hash == HashPassword("hunter2") {
		t.Error("two hashes of one password are equal")
	}
}

func TestAHashFromTheReferenceImplementationIsRead(t *testing.T) {
	const hash = "$argon2id$v=19$m=256,t=2,p=1$c29tZXNhbHQ$nf65EOgLrQMR/uIPnA4rEsF5h7TKyQwu9U1bMCHGi/4"
	if !CheckPassword(hash, "password") {
		t.Error("the password does not match")
	}
}

func TestOnlyTheVeryPasswordMatches(t *testing.T) {
	long := strings.Repeat("a", 100)
	hash := cheap.derive(long+"b", randomBytes(16))
	for _, wrong := range []string{"", long, long + "B", long + "b ", hash} {
		if CheckPassword(hash, wrong) {
			t.Errorf("%q matches", wrong)
		}
	}
}

func TestAnAccentMatchesHoweverTheKeyboardComposesIt(t *testing.T) {
	if !CheckPassword(cheap.derive("caf\u00e9", randomBytes(16)), "cafe\u0301") {
		t.Error("the decomposed spelling does not match")
	}
}

func TestAMissingOrDamagedHashMatchesNothing(t *testing.T) {
	full := defaultCost
	defaultCost = cheap // each refusal does the work of a new hash
	t.Cleanup(func() { defaultCost = full })

	hash := HashPassword("")
	for name, damaged := range map[string]string{
		"no hash":           "",
		"no key":            hash[:strings.LastIndex(hash, "$")+1],
		"cut short":         hash[:len(hash)-1],
		"another algorithm": strings.Replace(hash, "argon2id", "argon2i", 1),
		"no passes":         strings.Replace(hash, "t=1", "t=0", 1),
		"no threads":        strings.Replace(hash, "p=1", "p=0", 1),
		"a garbled cost":    strings.Replace(hash, "m=8", "m=x", 1),
		"a garbled salt":    strings.Replace(hash, "p=1$", "p=1$!", 1),
	} {
		if CheckPassword(damaged, "") {
			t.Errorf("%s: it matches", name)
		}
	}
}

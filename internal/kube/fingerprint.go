package kube

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/pem"
	"slices"
	"strings"

	"slipway/internal/fleet"
)

func (c *Client) fingerprint() fleet.Fingerprint {
	var f fleet.Fingerprint
	if c.config.Proxy == nil && c.config.ServerName == "" {
		f.Address = fleet.EndpointKey(c.config.Host)
	}
	// Over plain HTTP, or unverified, a kubeconfig can name any CA.
	if strings.HasPrefix(c.config.Host, "https://") && !c.config.Insecure {
		f.Authority = digest(pemBlocks(c.config.CAData))
	}
	// A password is left out, since it could be guessed from its hash.
	f.Credentials = digest(c.config.BearerToken + pemBlocks(c.config.KeyData))
	return f
}

// pemBlocks is the same for every way to write the same blocks.
func pemBlocks(text []byte) string {
	var blocks []string
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, string(block.Bytes))
	}
	slices.Sort(blocks)
	return strings.Join(slices.Compact(blocks), "")
}

func digest(text string) string {
	if text == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

package sandbox

import (
	"crypto/sha256"
	"fmt"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/types"
)

// manifest is an object that is there only for clients to read. What object has no field for
// is in body, as JSON, so that no other record pays for it.
type manifest struct {
	object
	body string
}

func (m manifest) encode() []byte {
	return must(jsonpatch.MergePatch(encode(m.object), []byte(m.body)))
}

// put creates each object afresh, in place of any of its name.
func (s *Server) put(manifests ...manifest) {
	for _, m := range manifests {
		if m.Namespace != "" {
			s.store.ensure(s.newObject(kindNamespace, "", m.Namespace))
		}
		s.store.remove(m.key())
		must(s.store.write(m.key(), func(*record) ([]byte, error) { return m.encode(), nil }))
	}
}

// uid lets one manifest refer to another before either is stored.
func (k key) uid() types.UID {
	sum := sha256.Sum256(fmt.Append(nil, k))
	return types.UID(fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16]))
}

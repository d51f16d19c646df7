package sandbox

import jsonpatch "github.com/evanphx/json-patch/v5"

// The simulation's own writes follow. They race with clients, so each tolerates the object
// having come or gone, and touches only the fields that it names.

// ensure creates an object unless it exists.
func (s *store) ensure(o object) *record {
	return must(s.write(o.key(), func(r *record) ([]byte, error) {
		if r != nil {
			return r.raw, nil
		}
		return encode(o), nil
	}))
}

// merge sets the fields that patch has, and returns nil if the object is gone.
func (s *store) merge(k key, patch object) *record { return s.patch(k, encode(patch)) }

// patch is merge for what an object cannot say: that a field is to go.
func (s *store) patch(k key, mergePatch []byte) *record {
	return must(s.write(k, func(r *record) ([]byte, error) {
		if r == nil {
			return nil, nil
		}
		return jsonpatch.MergePatch(r.raw, mergePatch)
	}))
}

func (s *store) setStatus(k key, st status) {
	must(s.write(k, func(r *record) ([]byte, error) {
		if r == nil {
			return nil, nil
		}
		fields := topLevel(r.raw)
		fields["status"] = encode(st.dated(r.Status))
		return encode(fields), nil
	}))
}

func (s *store) remove(k key) {
	must(s.write(k, func(*record) ([]byte, error) { return nil, nil }))
}

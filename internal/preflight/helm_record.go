package preflight

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

const (
	maxRecordBytes  = 32 << 20 // unpacked; a record also holds the chart's files
	maxClusterBytes = 512 << 20
)

// A record holds a release's values, and a decoder's error may quote them. So these errors take the place of those.
var (
	errNotARecord     = errors.New("it is not in Helm's format")
	errRecordTooLarge = fmt.Errorf("it unpacks to more than %d MiB", maxRecordBytes>>20)
	errTooManyRecords = fmt.Errorf("the records are past the limit for one cluster, which is %d records, %d MiB or %d million YAML values",
		maxRecords, maxClusterBytes>>20, maxClusterValues/1_000_000)
)

// helmSecret is the Secret in which Helm 3 and 4 store one revision of a release.
type helmSecret struct {
	Meta struct {
		Namespace string `json:"namespace"`
		Name      string `json:"name"`
		Labels    struct {
			Name    string `json:"name"`
			Version string `json:"version"`
		} `json:"labels"`
	} `json:"metadata"`
	Data struct {
		Release string `json:"release"` // as a []byte, one that is not base64 would fail the whole page
	} `json:"data"`
}

// helmRecord leaves out the hooks: an upgrade renders new ones, and does not read those that are stored.
type helmRecord struct {
	Name  string `json:"name"`
	Chart struct {
		Meta struct {
			Name    string `json:"name"`
			Version string `json:"version"`
		} `json:"metadata"`
	} `json:"chart"`
	Manifest string `json:"manifest"`
}

// helmBudget is the work that one cluster's records may still take.
type helmBudget struct{ records, bytes, values int }

var fullHelmBudget = helmBudget{maxRecords, maxClusterBytes, maxClusterValues}

// unpack undoes the base64 of Kubernetes, then Helm's own, then gzip unless the record is plain JSON.
func (left *helmBudget) unpack(data string) (record helmRecord, err error) {
	if left.records--; left.records < 0 {
		return record, errTooManyRecords
	}
	encoded, err := base64.StdEncoding.DecodeString(data)
	if err != nil {
		return record, errNotARecord
	}
	packed, err := base64.StdEncoding.AppendDecode(nil, encoded)
	if err != nil {
		return record, errNotARecord
	}
	var source io.Reader = bytes.NewReader(packed)
	if unzipped, err := gzip.NewReader(bytes.NewReader(packed)); err == nil {
		source = unzipped
	}

	text, err := io.ReadAll(io.LimitReader(source, int64(min(maxRecordBytes, left.bytes))+1))
	switch left.bytes -= len(text); {
	case left.bytes < 0:
		return record, errTooManyRecords
	case len(text) > maxRecordBytes:
		return record, errRecordTooLarge
	case err != nil || json.Unmarshal(text, &record) != nil || record.Name == "":
		return record, errNotARecord
	}
	return record, nil
}

package safely

import (
	"strings"
	"testing"
)

func explode() { panic("bad data") }

func TestAPanicInOnePartFailsItsJobOnceTheOthersHaveEnded(t *testing.T) {
	ended := false
	err := Run(func() error {
		var parts Group
		parts.SetLimit(1)
		parts.Go(explode)
		parts.Go(func() { ended = true })
		parts.Wait()
		return nil
	})
	if !ended || err == nil || !strings.Contains(err.Error(), "bad data") || !strings.Contains(err.Error(), "safely.explode") {
		t.Errorf("the other part ended: %v; the job's error: %v", ended, err)
	}
}

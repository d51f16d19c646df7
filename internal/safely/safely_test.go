package safely

import (
	"errors"
	"fmt"
	"io"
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

func TestEachItemKeepsItsOwnError(t *testing.T) {
	errs := Each([]func() error{
		func() error { explode(); return nil },
		func() error { return io.EOF },
		func() error { return nil },
	}, 2, func(_ int, work func() error) error { return work() })
	if len(errs) != 3 || !strings.Contains(fmt.Sprint(errs[0]), "bad data") || !errors.Is(errs[1], io.EOF) || errs[2] != nil {
		t.Errorf("got %v", errs)
	}
}

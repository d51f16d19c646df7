package fleet_test

import (
	"errors"
	"fmt"
	"testing"

	"slipway/internal/fleet"
)

func TestAWrappedErrorKeepsItsClassAndItsMessage(t *testing.T) {
	err := fmt.Errorf("load row 7: %w", fleet.Errorf(fleet.NotFound, "no such cluster"))
	wantEqual(t, fleet.CodeOf(err), fleet.NotFound)
	wantEqual(t, fleet.MessageOf(err), "no such cluster")
	wantEqual(t, fleet.CodeOf(nil), "")
}

func TestAnUnclassedErrorIsNeverShown(t *testing.T) {
	err := errors.New("token hunter2")
	wantEqual(t, fleet.CodeOf(err), fleet.Internal)
	wantEqual(t, fleet.MessageOf(err), "Slipway hit an internal error; its log has the details")
}

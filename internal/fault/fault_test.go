package fault_test

import (
	"errors"
	"fmt"
	"testing"

	"slipway/internal/fault"
	"slipway/internal/testkit"
)

func TestAWrappedErrorKeepsItsClassAndItsMessage(t *testing.T) {
	err := fmt.Errorf("load row 7: %w", fault.Errorf(fault.NotFound, "no such cluster"))
	testkit.WantEqual(t, fault.CodeOf(err), fault.NotFound)
	testkit.WantEqual(t, fault.MessageOf(err), "no such cluster")
	testkit.WantEqual(t, fault.CodeOf(nil), "")
}

func TestAnUnclassedErrorIsNeverShown(t *testing.T) {
	err := errors.New("token hunter2")
	testkit.WantEqual(t, fault.CodeOf(err), fault.Internal)
	testkit.WantEqual(t, fault.MessageOf(err), "Slipway hit an internal error; its log has the details")
}

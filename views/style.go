package views

import (
	"slipway/internal/fleet"
	"slipway/internal/notice"
	"slipway/internal/vpc"
)

// style is how a state is drawn. Each has an icon as well as a colour.
type style struct{ tone, icon string }

var (
	good    = style{"good", "check"}
	busy    = style{"busy", "spinner"}
	waiting = style{"warn", "clock"}
	alarm   = style{"bad", "alert"}
	caution = style{"warn", "alert"}
	idle    = style{"idle", "circle"}
)

// These are shown as states, though none is stored.
const (
	notReady    = "not-ready"
	needsCommit = "needs-a-commit"
	needsChange = "needs-a-change"
	needsMerge  = "needs-a-merge"
	overridden  = "overridden-blocker"
	heldUp      = "held-up"
	stalled     = "stalled"
	halted      = "halted"
	soaking     = "soaking"
	notStarted  = "not-started"
	heldByCheck = "held-by-a-check"
)

var styles = map[string]style{
	string(fleet.Stable):      good,
	string(fleet.Upgrading):   busy,
	string(fleet.Unreachable): alarm,
	string(fleet.Missing):     alarm,
	notReady:                  alarm,
	string(fleet.CheckRoll):   caution,

	fleet.ListingImported: good,

	string(fleet.ImageBehind):  waiting,
	string(fleet.ImageUnknown): {"idle", "question"}, // of a Node too
	string(fleet.ImageCurrent): good,

	string(vpc.StateFree):     good,
	string(vpc.StateClaimed):  {"busy", "lock"},
	string(vpc.StateDrifted):  caution,
	string(vpc.StateHeldBack): {"idle", "pause"},
	string(vpc.StateUntagged): {"idle", "slash"},
	string(vpc.Claiming):      busy,
	string(vpc.Releasing):     busy,

	string(fleet.AwaitingApproval): waiting,
	needsCommit:                    waiting,
	needsChange:                    waiting,
	needsMerge:                     waiting,
	string(fleet.Running):          busy, // of a step too
	string(fleet.Paused):           {"warn", "pause"},
	string(fleet.NeedsAttention):   alarm,
	string(fleet.Succeeded):        good,
	string(fleet.Failed):           {"bad", "cross"}, // of a step too
	string(fleet.Rejected):         {"idle", "cross"},
	string(fleet.Cancelled):        {"idle", "slash"},

	string(fleet.Scheduled):          {"busy", "clock"},
	string(fleet.Previewing):         busy,
	halted:                           alarm,
	soaking:                          {"busy", "clock"},
	string(fleet.MemberTroubled):     alarm,
	string(fleet.MemberLeftOut):      {"idle", "minus"},
	string(fleet.MemberAlreadyThere): {"idle", "check"},
	string(fleet.MemberCannotGo):     {"warn", "minus"},
	provesNothing:                    caution,
	nothingToDo:                      {"idle", "check"},

	string(notice.DeliveryDelivered): good,

	string(fleet.StepDone):    good,
	string(fleet.StepSkipped): {"idle", "slash"},

	string(fleet.MachineWaiting):  {"idle", "clock"},
	string(fleet.MachineJoining):  busy,
	string(fleet.MachineReady):    good,
	string(fleet.MachineDraining): {"warn", "down"},

	heldUp:                  alarm,
	heldByCheck:             alarm,
	stalled:                 alarm,
	string(fleet.Blocker):   {"bad", "cross"},
	overridden:              {"warn", "slash"},
	string(fleet.Unchecked): {"warn", "info"},
	string(fleet.Warn):      caution,

	string(fleet.VerdictBlocked): {"bad", "cross"}, // the other verdicts share their names with states above

	string(fleet.Supported):       {"busy", "check"},
	string(fleet.SupportEnding):   waiting,
	string(fleet.SupportExtended): caution,
	string(fleet.SupportEnded):    alarm,
}

func styleOf[T ~string](state T) style {
	if l, ok := styles[string(state)]; ok {
		return l
	}
	return idle
}

const ring = "M8 1.75a6.25 6.25 0 1 0 0 12.5 6.25 6.25 0 0 0 0-12.5z"

// icons holds the strokes of each icon, on a grid of 16.
var icons = map[string]string{
	"circle":   ring,
	"check":    ring + "M5.25 8.25l2 2 3.5-4",
	"cross":    ring + "M6 6l4 4M10 6l-4 4",
	"slash":    ring + "M5.5 10.5l5-5",
	"minus":    ring + "M5.25 8h5.5",
	"clock":    ring + "M8 4.75V8l2.25 1.5",
	"pause":    ring + "M6.5 5.75v4.5M9.5 5.75v4.5",
	"down":     ring + "M8 5v6M5.5 8.5L8 11l2.5-2.5",
	"up":       ring + "M8 11V5M5.5 7.5L8 5l2.5 2.5",
	"info":     ring + "M8 7.5V11M8 5v.01",
	"question": ring + "M6.25 6.5a1.75 1.75 0 1 1 2.6 1.53c-.5.28-.85.55-.85 1.1M8 11.25v.01",
	"lock":     "M3.25 7.25h9.5v6.5h-9.5zM5.25 7.25V5a2.75 2.75 0 0 1 5.5 0v2.25",
	"spinner":  "M8 1.75A6.25 6.25 0 1 1 1.75 8",
	"alert":    "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.01",
}

package awssim

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/uuid"

	"slipway/internal/sandbox/sim"
)

const (
	updateInProgress = "InProgress"
	updateSuccessful = "Successful"
)

// EKSResource is the target of an update. The zero value is the control plane.
type EKSResource struct{ Group, Addon string }

// EKSUpdate is an update that was accepted.
type EKSUpdate struct {
	ID       string
	Resource EKSResource
	Type     string // VersionUpdate, VersionRollback or AddonUpdate
	Target   string // a Kubernetes or add-on version, the AMI release if one was named, or a launch template version for a custom AMI
	Token    string
	Force    bool
	Status   string // InProgress, Successful, Failed or Cancelled
	Console  bool   // started by ConsoleUpdate
}

type eksUpdate struct {
	EKSUpdate

	created  time.Time
	params   []eksParam
	errors   []updateError
	failCode string // the code that FailNext chose
}

type eksParam struct {
	Type  string `json:"type"`
	Value string `json:"value"`
}

type updateError struct {
	Code      string   `json:"errorCode"`
	Message   string   `json:"errorMessage"`
	Resources []string `json:"resourceIds"`
}

func (u *eksUpdate) fail(p updateError) { u.Status, u.errors = "Failed", []updateError{p} }

func (u *eksUpdate) injectedError(resource string) updateError {
	return updateError{u.failCode, "The update could not be completed: " + u.failCode, []string{resource}}
}

func (u *eksUpdate) reply() reply {
	type update struct {
		ID        string        `json:"id"`
		Type      string        `json:"type"`
		Status    string        `json:"status"`
		CreatedAt float64       `json:"createdAt"`
		Params    []eksParam    `json:"params"`
		Errors    []updateError `json:"errors,omitzero"`
	}
	return jsonReply(map[string]update{"update": {u.ID, u.Type, u.Status, epochSeconds(u.created), u.params, u.errors}})
}

// updateStarter validates a request, fills in the update, and starts it.
type updateStarter func(*eksUpdate, eksInput) error

func (c *EKSCluster) submit(of EKSResource, in eksInput, begin updateStarter) (reply, error) {
	for _, u := range c.updates {
		if !c.forgetTokens && u.Resource == of && u.Token != "" && u.Token == in.ClientRequestToken {
			return u.reply(), nil
		}
	}
	u, err := c.start(of, in, begin)
	if err != nil {
		return reply{}, err
	}
	return u.reply(), nil
}

func (c *EKSCluster) start(of EKSResource, in eksInput, begin updateStarter) (*eksUpdate, error) {
	if err := c.checkExists(of); err != nil {
		return nil, err
	}
	if c.Server == nil {
		return nil, eksError{badRequest("InvalidRequestException"), "The sandbox runs no Kubernetes for " + c.Name}
	}
	if c.patching || slices.ContainsFunc(c.updates, func(u *eksUpdate) bool {
		return u.Status == updateInProgress && (u.Resource == of || u.Resource == EKSResource{})
	}) {
		return nil, eksError{awsError{http.StatusConflict, "ResourceInUseException"}, "Cannot update because cluster " + c.Name + " currently has an update in progress"}
	}
	u := &eksUpdate{
		EKSUpdate: EKSUpdate{ID: string(uuid.NewUUID()), Resource: of, Token: in.ClientRequestToken, Force: in.Force, Status: updateInProgress},
		created:   time.Now(), failCode: c.failures[of],
	}
	// Keep creation times distinct: they are sent in milliseconds, and are a client's only way to find the latest update.
	if n := len(c.updates); n > 0 && u.created.Sub(c.updates[n-1].created) < 2*time.Millisecond {
		u.created = c.updates[n-1].created.Add(2 * time.Millisecond)
	}
	if err := begin(u, in); err != nil {
		return nil, err
	}
	delete(c.failures, of)
	c.updates = append(c.updates, u)
	return u, nil
}

func (c *EKSCluster) checkExists(res EKSResource) error {
	switch {
	case res.Group != "" && c.group(res.Group) == nil:
		return eksNotFound("node group", res.Group)
	case res.Addon != "" && c.addon(res.Addon) == nil:
		return eksNotFound("addon", res.Addon)
	}
	return nil
}

func (c *EKSCluster) updatesInScope(r eksRequest) ([]*eksUpdate, error) {
	scope := EKSResource{r.query("nodegroupName"), r.query("addonName")}
	return sim.Filter(c.updates, func(u *eksUpdate) bool { return u.Resource == scope }), c.checkExists(scope)
}

func (c *EKSCluster) listUpdates(r eksRequest) (reply, error) {
	updates, err := c.updatesInScope(r)
	ids := sim.Map(updates, func(u *eksUpdate) string { return u.ID })
	slices.Sort(ids) // they are random, and AWS promises no order
	return eksPage(c.aws, "updateIds", ids, r.query("nextToken")), err
}

func (c *EKSCluster) describeUpdate(r eksRequest) (reply, error) {
	updates, err := c.updatesInScope(r)
	found := sim.Find(updates, func(u *eksUpdate) bool { return u.ID == r.name })
	if err != nil || found == nil {
		return reply{}, cmp.Or(err, eksNotFound("update", r.name))
	}
	return found.reply(), nil
}

// Updates returns every update that was accepted, oldest first.
func (c *EKSCluster) Updates() (all []EKSUpdate) {
	c.aws.locked(func() { all = sim.Map(c.updates, func(u *eksUpdate) EKSUpdate { return u.EKSUpdate }) })
	return all
}

// ConsoleUpdate starts an update as the AWS console would, records no Call, and returns the update's ID. The target is as in EKSUpdate.
// An add-on keeps its role, configuration and edits. It panics if EKS would refuse.
func (c *EKSCluster) ConsoleUpdate(of EKSResource, target string) string {
	c.aws.mu.Lock()
	defer c.aws.mu.Unlock()
	in, begin := eksInput{Version: target}, c.beginCluster
	if g := c.group(of.Group); g != nil {
		if begin = c.beginGroup; g.AMIType == amiCustom {
			in = eksInput{LaunchTemplate: &eksTemplateRef{ID: g.TemplateID, Version: target}}
		} else if strings.Contains(target, "-") {
			in = eksInput{Version: g.Version, ReleaseVersion: target}
		}
	}
	if a := c.addon(of.Addon); a != nil {
		begin = c.beginAddon
		in = eksInput{AddonVersion: target, ServiceAccountRoleArn: a.Role, ConfigurationValues: a.Configuration, ResolveConflicts: preserve}
	}
	u := sim.Must(c.start(of, in, begin))
	u.Console = true
	return u.ID
}

// FailNext makes the next update of a resource fail with that error code.
func (c *EKSCluster) FailNext(of EKSResource, code string) {
	c.aws.locked(func() { c.failures[of] = code })
}

// SetPatching makes every update get a 409 although the cluster is ACTIVE and lists no update, as when AWS patches the control plane.
func (c *EKSCluster) SetPatching(on bool) { c.aws.locked(func() { c.patching = on }) }

// ForgetTokens turns off idempotency: a repeated client request token counts as new.
func (c *EKSCluster) ForgetTokens(on bool) { c.aws.locked(func() { c.forgetTokens = on }) }

package eks

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

var (
	karpenterAPI    = schema.GroupVersion{Group: "karpenter.sh", Version: "v1"}
	karpenterAWSAPI = schema.GroupVersion{Group: "karpenter.k8s.aws", Version: "v1"}
)

const (
	nodePoolLabel = "karpenter.sh/nodepool"
	// doNotDisrupt is the annotation by which a Node or a pod keeps Karpenter from replacing the Node.
	doNotDisrupt = "karpenter.sh/do-not-disrupt"
)

// karpenter holds the objects of Karpenter on AWS, without the NodePools and NodeClaims of EKS Auto Mode.
type karpenter struct {
	Classes []nodeClass
	Pools   []nodePool
	Claims  []nodeClaim
	// Protected names the Nodes that have the annotation doNotDisrupt.
	Protected []string
}

// nodeClass is an EC2NodeClass.
type nodeClass struct {
	Meta kube.Meta `json:"metadata"`
	Spec struct {
		Terms []amiTerm `json:"amiSelectorTerms"`
	} `json:"spec"`
	Status struct {
		AMIs       []resolvedAMI   `json:"amis"`
		Conditions kube.Conditions `json:"conditions"`
	} `json:"status"`
}

// amiTerm selects AMIs. A class with an alias has no other term.
type amiTerm struct {
	Alias        string            `json:"alias"`
	ID           string            `json:"id"`
	Name         string            `json:"name"`
	SSMParameter string            `json:"ssmParameter"`
	Tags         map[string]string `json:"tags"`
}

// resolvedAMI is an AMI that a class's terms have resolved to.
type resolvedAMI struct {
	ID string `json:"id"`
}

func (c nodeClass) String() string { return "EC2NodeClass " + display.Sanitize(c.Meta.Name) }

// Alias returns the class's alias, such as "al2023@latest", or "" if it selects its AMIs otherwise.
func (c nodeClass) Alias() string {
	for _, term := range c.Spec.Terms {
		if term.Alias != "" {
			return term.Alias
		}
	}
	return ""
}

// Selects reports whether the class resolves to a NodeClaim's AMI. While it does, a new Node would boot the same AMI.
func (c nodeClass) Selects(claim nodeClaim) bool {
	return slices.Contains(c.Status.AMIs, resolvedAMI{claim.Status.ImageID})
}

// nodeClassRef names the class of a NodePool or a NodeClaim.
type nodeClassRef struct {
	Group string `json:"group"`
	Name  string `json:"name"`
}

// nodeClaim is Karpenter's request for one Node.
type nodeClaim struct {
	Meta kube.Meta `json:"metadata"`
	Spec struct {
		Class nodeClassRef `json:"nodeClassRef"`
		// TerminationGracePeriod, if set, lets Karpenter replace a drifted Node whatever its pods and their PodDisruptionBudgets say.
		TerminationGracePeriod string `json:"terminationGracePeriod"`
	} `json:"spec"`
	Status struct {
		NodeName   string          `json:"nodeName"`
		ImageID    string          `json:"imageID"`
		Conditions kube.Conditions `json:"conditions"`
	} `json:"status"`
}

func (c nodeClaim) String() string { return "NodeClaim " + display.Sanitize(c.Meta.Name) }

// Pool returns the name of the claim's NodePool.
func (c nodeClaim) Pool() string { return c.Meta.Labels[nodePoolLabel] }

// Is reports whether a condition, such as "Drifted", is true.
func (c nodeClaim) Is(condition string) bool {
	return c.Status.Conditions.Get(condition).Status == kube.True
}

func servesKarpenterV1(apis kube.APIs) bool {
	return slices.Contains(apis[karpenterAPI.Group], karpenterAPI.Version) && slices.Contains(apis[karpenterAWSAPI.Group], karpenterAWSAPI.Version)
}

// readKarpenter reads Karpenter's objects, and returns none if it is not installed. Refused means that they cannot be read.
func readKarpenter(ctx context.Context, c *kube.Client) (k karpenter, err error) {
	apis, err := c.CachedAPIs(ctx, karpenterAPI.Group, karpenterAWSAPI.Group)
	if len(apis[karpenterAWSAPI.Group]) > 0 && !servesKarpenterV1(apis) { // Karpenter may have been upgraded since discovery was cached
		apis, err = c.APIs(ctx)
	}
	served := apis[karpenterAWSAPI.Group]
	if err != nil || len(served) == 0 {
		return k, err
	}
	if !servesKarpenterV1(apis) {
		return k, fault.Errorf(fault.Refused, "Slipway reads only version v1 of Karpenter's APIs, and the cluster serves %s as %s",
			karpenterAWSAPI.Group, display.Sanitize(display.ListNames(served)))
	}
	if k.Pools, err = kube.List[nodePool](ctx, c, kube.Query{Resource: karpenterAPI.WithResource("nodepools")}); err != nil {
		return karpenter{}, err
	}
	if k.Claims, err = kube.List[nodeClaim](ctx, c, kube.Query{Resource: karpenterAPI.WithResource("nodeclaims")}); err != nil {
		return karpenter{}, err
	}
	if k.Classes, err = kube.List[nodeClass](ctx, c, kube.Query{Resource: karpenterAWSAPI.WithResource("ec2nodeclasses")}); err != nil {
		return karpenter{}, err
	}
	k.Pools = slices.DeleteFunc(k.Pools, func(p nodePool) bool { return p.Class().Group != karpenterAWSAPI.Group })
	k.Claims = slices.DeleteFunc(k.Claims, func(c nodeClaim) bool { return c.Spec.Class.Group != karpenterAWSAPI.Group })
	err = kube.Each(ctx, c, kube.Query{Resource: corev1.SchemeGroupVersion.WithResource("nodes"), Labels: nodePoolLabel}, func(n metav1.PartialObjectMetadata) {
		if n.Annotations[doNotDisrupt] == "true" {
			k.Protected = append(k.Protected, n.Name)
		}
	})
	return k, err
}

// protectedPod is a pod whose annotation doNotDisrupt is in force.
type protectedPod struct {
	Name, Node string
	Until      time.Time // zero if it is for the pod's whole life
}

// protectedPods lists the protected pods on one Node, or on all Nodes if node is empty.
func protectedPods(ctx context.Context, c *kube.Client, node string, now time.Time) (all []protectedPod, err error) {
	q := kube.Query{Resource: kube.Pods}
	if node != "" {
		q.Fields = fields.OneTermEqualSelector("spec.nodeName", node).String()
	}
	err = kube.Each(ctx, c, q, func(p struct {
		Meta kube.Meta `json:"metadata"`
		Spec struct {
			NodeName string `json:"nodeName"`
		} `json:"spec"`
		Status struct {
			Phase   corev1.PodPhase `json:"phase"`
			Started time.Time       `json:"startTime"`
		} `json:"status"`
	}) {
		if p.Meta.Deleted != nil || p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed {
			return
		}
		pod, value := protectedPod{Name: display.Sanitize(p.Meta.Namespace + "/" + p.Meta.Name), Node: p.Spec.NodeName}, p.Meta.Annotations[doNotDisrupt]
		span, _ := time.ParseDuration(value) // the value may also be a duration from the pod's start; anything else has no effect
		if span > 0 && !p.Status.Started.IsZero() {
			pod.Until = p.Status.Started.Add(span)
		}
		if value == "true" || span > 0 && (pod.Until.IsZero() || pod.Until.After(now)) {
			all = append(all, pod)
		}
	})
	return all, err
}

// disruptionBlocked returns the message of Karpenter's latest event about why it skipped a NodeClaim, or "".
func disruptionBlocked(ctx context.Context, c *kube.Client, claim nodeClaim) (why string, err error) {
	about := fields.SelectorFromSet(fields.Set{"involvedObject.kind": "NodeClaim", "involvedObject.name": claim.Meta.Name})
	var latest time.Time
	// The events of an object that has no namespace are kept in the default one.
	q := kube.Query{Resource: corev1.SchemeGroupVersion.WithResource("events"), Namespace: corev1.NamespaceDefault, Fields: about.String()}
	err = kube.Each(ctx, c, q, func(e corev1.Event) {
		if e.Reason == "DisruptionBlocked" && !e.LastTimestamp.Time.Before(latest) {
			why, latest = display.Sanitize(e.Message), e.LastTimestamp.Time
		}
	})
	return why, err
}

// karpenterNode is a Node with the objects that decide whether Karpenter replaces it. Each is nil if it does not exist.
type karpenterNode struct {
	fleet.Node
	claim *nodeClaim
	pool  *nodePool
	class *nodeClass
}

// oldKarpenterNodes returns Karpenter's Nodes that are not at a version.
func oldKarpenterNodes(k karpenter, nodes []fleet.Node, version string) (old []karpenterNode) {
	for _, n := range nodes {
		if !isOldKarpenterNode(n, version) {
			continue
		}
		each := karpenterNode{Node: n}
		each.claim = first(k.Claims, func(c nodeClaim) bool { return c.Status.NodeName == n.Name })
		if each.pool = first(k.Pools, func(p nodePool) bool { return p.Meta.Name == n.Pool }); each.pool != nil {
			each.class = first(k.Classes, func(c nodeClass) bool { return c.Meta.Name == each.pool.Class().Name })
		}
		old = append(old, each)
	}
	return old
}

func isOldKarpenterNode(n fleet.Node, version string) bool {
	return n.Manager == byKarpenter && !fleet.MatchesTarget(n.Version, version)
}

func first[T any](all []T, match func(T) bool) *T {
	if i := slices.IndexFunc(all, match); i >= 0 {
		return &all[i]
	}
	return nil
}

// missingObject names the missing object that keeps Karpenter from replacing the Node, or returns "".
func (n karpenterNode) missingObject() string {
	switch {
	case n.claim == nil:
		return "NodeClaim"
	case n.pool == nil:
		return "NodePool"
	case n.class == nil:
		return "EC2NodeClass"
	}
	return ""
}

// selection describes how a class without an alias selects its AMIs. No such selector follows the control plane's version.
func selection(c nodeClass) string {
	ways := map[string]bool{}
	for _, term := range c.Spec.Terms {
		switch {
		case term.ID != "":
			ways[term.ID] = true
		case term.SSMParameter != "":
			ways["the SSM parameter "+term.SSMParameter] = true
		case term.Name != "":
			ways["the name "+term.Name] = true
		case len(term.Tags) > 0:
			ways["tags"] = true
		}
	}
	return "selects AMIs by " + cmp.Or(display.Sanitize(display.ListNames(slices.Collect(maps.Keys(ways)))), "no term that Slipway knows")
}

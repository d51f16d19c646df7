package kube

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"slipway/internal/display"
	"slipway/internal/fault"
)

var (
	karpenterAPI    = schema.GroupVersion{Group: "karpenter.sh", Version: "v1"}
	karpenterAWSAPI = schema.GroupVersion{Group: "karpenter.k8s.aws", Version: "v1"}
)

const (
	nodePoolLabel = "karpenter.sh/nodepool"
	// DoNotDisrupt is the annotation by which a Node or a pod keeps Karpenter from replacing the Node.
	DoNotDisrupt = "karpenter.sh/do-not-disrupt"
)

// Karpenter is the objects of Karpenter on AWS. The NodePools and NodeClaims of EKS Auto Mode are left out.
type Karpenter struct {
	Classes []NodeClass
	Pools   []NodePool
	Claims  []NodeClaim
	// Protected names the Nodes that have the annotation DoNotDisrupt.
	Protected []string
}

// NodeClass is an EC2NodeClass.
type NodeClass struct {
	Meta Meta `json:"metadata"`
	Spec struct {
		Terms []AMITerm `json:"amiSelectorTerms"`
	} `json:"spec"`
	Status struct {
		AMIs       []AMI      `json:"amis"`
		Conditions Conditions `json:"conditions"`
	} `json:"status"`
}

// AMITerm selects AMIs. A term with an alias is its class's only one.
type AMITerm struct {
	Alias        string            `json:"alias"`
	ID           string            `json:"id"`
	Name         string            `json:"name"`
	SSMParameter string            `json:"ssmParameter"`
	Tags         map[string]string `json:"tags"`
}

// AMI is one that a class's terms have resolved to.
type AMI struct {
	ID string `json:"id"`
}

func (c NodeClass) String() string { return "EC2NodeClass " + display.Sanitize(c.Meta.Name) }

// Alias returns one such as "al2023@latest", or "" if the class selects its AMIs otherwise.
func (c NodeClass) Alias() string {
	for _, term := range c.Spec.Terms {
		if term.Alias != "" {
			return term.Alias
		}
	}
	return ""
}

// Selects reports whether the class resolves to a NodeClaim's AMI. While it does, a new Node would boot the same.
func (c NodeClass) Selects(claim NodeClaim) bool {
	return slices.Contains(c.Status.AMIs, AMI{claim.Status.ImageID})
}

// NodeClassRef names the class of a NodePool or a NodeClaim.
type NodeClassRef struct {
	Group string `json:"group"`
	Name  string `json:"name"`
}

// NodeClaim is Karpenter's request for one Node.
type NodeClaim struct {
	Meta Meta `json:"metadata"`
	Spec struct {
		Class NodeClassRef `json:"nodeClassRef"`
		// TerminationGracePeriod, if set, lets Karpenter replace a drifted Node whatever its pods and their PodDisruptionBudgets say.
		TerminationGracePeriod string `json:"terminationGracePeriod"`
	} `json:"spec"`
	Status struct {
		NodeName   string     `json:"nodeName"`
		ImageID    string     `json:"imageID"`
		Conditions Conditions `json:"conditions"`
	} `json:"status"`
}

func (c NodeClaim) String() string { return "NodeClaim " + display.Sanitize(c.Meta.Name) }

// Pool returns the name of the claim's NodePool.
func (c NodeClaim) Pool() string { return c.Meta.Labels[nodePoolLabel] }

// Is reports whether a condition, such as "Drifted", is true.
func (c NodeClaim) Is(condition string) bool {
	return c.Status.Conditions.Get(condition).Status == True
}

// Karpenter reads Karpenter's objects, of which a cluster without it has none. Refused means that they cannot be read.
func (c *Client) Karpenter(ctx context.Context) (k Karpenter, err error) {
	apis, err := c.APIs(ctx)
	served := apis[karpenterAWSAPI.Group]
	if err != nil || len(served) == 0 {
		return k, err
	}
	if !slices.Contains(served, karpenterAWSAPI.Version) || !slices.Contains(apis[karpenterAPI.Group], karpenterAPI.Version) {
		return k, fault.Errorf(fault.Refused, "Slipway reads only version v1 of Karpenter's APIs, and the cluster serves %s as %s",
			karpenterAWSAPI.Group, display.Sanitize(display.ListNames(served)))
	}
	if k.Pools, err = List[NodePool](ctx, c, Query{Resource: karpenterAPI.WithResource("nodepools")}); err != nil {
		return Karpenter{}, err
	}
	if k.Claims, err = List[NodeClaim](ctx, c, Query{Resource: karpenterAPI.WithResource("nodeclaims")}); err != nil {
		return Karpenter{}, err
	}
	if k.Classes, err = List[NodeClass](ctx, c, Query{Resource: karpenterAWSAPI.WithResource("ec2nodeclasses")}); err != nil {
		return Karpenter{}, err
	}
	k.Pools = slices.DeleteFunc(k.Pools, func(p NodePool) bool { return p.Class().Group != karpenterAWSAPI.Group })
	k.Claims = slices.DeleteFunc(k.Claims, func(c NodeClaim) bool { return c.Spec.Class.Group != karpenterAWSAPI.Group })
	err = Each(ctx, c, Query{Resource: nodesQuery.Resource, Labels: nodePoolLabel}, func(n node) {
		if n.Meta.Annotations[DoNotDisrupt] == "true" {
			k.Protected = append(k.Protected, n.Meta.Name)
		}
	})
	return k, err
}

// ProtectedPod is a pod whose annotation DoNotDisrupt is in force.
type ProtectedPod struct {
	Name, Node string
	Until      time.Time // zero if it is for the pod's whole life
}

// ProtectedPods lists those on a Node, or on all of them for "".
func (c *Client) ProtectedPods(ctx context.Context, node string, now time.Time) (all []ProtectedPod, err error) {
	q := Query{Resource: Pods}
	if node != "" {
		q.Fields = fields.OneTermEqualSelector("spec.nodeName", node).String()
	}
	err = Each(ctx, c, q, func(p struct {
		Meta Meta `json:"metadata"`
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
		pod, value := ProtectedPod{Name: display.Sanitize(p.Meta.Namespace + "/" + p.Meta.Name), Node: p.Spec.NodeName}, p.Meta.Annotations[DoNotDisrupt]
		span, _ := time.ParseDuration(value) // it may also be how long after the pod's start; anything else has no effect
		if span > 0 && !p.Status.Started.IsZero() {
			pod.Until = p.Status.Started.Add(span)
		}
		if value == "true" || span > 0 && (pod.Until.IsZero() || pod.Until.After(now)) {
			all = append(all, pod)
		}
	})
	return all, err
}

// DisruptionBlocked returns Karpenter's latest word on why it passed over a NodeClaim, or "".
func (c *Client) DisruptionBlocked(ctx context.Context, claim NodeClaim) (why string, err error) {
	about := fields.SelectorFromSet(fields.Set{"involvedObject.kind": "NodeClaim", "involvedObject.name": claim.Meta.Name})
	var latest time.Time
	// The events of an object that has no namespace are kept in the default one.
	q := Query{Resource: corev1.SchemeGroupVersion.WithResource("events"), Namespace: corev1.NamespaceDefault, Fields: about.String()}
	err = Each(ctx, c, q, func(e corev1.Event) {
		if e.Reason == "DisruptionBlocked" && !e.LastTimestamp.Time.Before(latest) {
			why, latest = display.Sanitize(e.Message), e.LastTimestamp.Time
		}
	})
	return why, err
}

//go:build e2e

package bench

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/sandbox"
)

// realNode returns a worker as its kubelet and a cloud provider report it. With its managedFields it has 15 kB.
func realNode(i int) *corev1.Node {
	address, zone := fmt.Sprintf("10.%d.%d.%d", i%3, i/250, 4+i%250), "eu-west-1"+string(rune('a'+i%3))
	name, id := "ip-"+strings.ReplaceAll(address, ".", "-")+".eu-west-1.compute.internal", fmt.Sprintf("%x", sha256.Sum256([]byte(address)))
	capacity := corev1.ResourceList{
		"cpu": resource.MustParse("16"), "memory": resource.MustParse("64777312Ki"), "pods": resource.MustParse("234"),
		"ephemeral-storage": resource.MustParse("104779756Ki"), "hugepages-1Gi": resource.MustParse("0"), "hugepages-2Mi": resource.MustParse("0"),
	}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: name,
			Labels: map[string]string{
				"kubernetes.io/hostname": name, "kubernetes.io/arch": "amd64", "kubernetes.io/os": "linux", "beta.kubernetes.io/arch": "amd64", "beta.kubernetes.io/os": "linux",
				"node.kubernetes.io/instance-type": "m6i.4xlarge", "beta.kubernetes.io/instance-type": "m6i.4xlarge",
				"topology.kubernetes.io/region": "eu-west-1", "topology.kubernetes.io/zone": zone, "topology.ebs.csi.aws.com/zone": zone,
			},
			Annotations: map[string]string{
				"csi.volume.kubernetes.io/nodeid": `{"ebs.csi.aws.com":"i-` + id[:17] + `"}`, "node.alpha.kubernetes.io/ttl": "60",
				"volumes.kubernetes.io/controller-managed-attach-detach": "true", "alpha.kubernetes.io/provided-node-ip": address,
			},
		},
		Spec: corev1.NodeSpec{ProviderID: "aws:///" + zone + "/i-" + id[:17]},
		Status: corev1.NodeStatus{
			Capacity: capacity, Allocatable: capacity, Images: images(i),
			Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address}, {Type: corev1.NodeHostName, Address: name}, {Type: corev1.NodeInternalDNS, Address: name}},
			NodeInfo: corev1.NodeSystemInfo{
				MachineID: id[:32], SystemUUID: id[16:48], BootID: id[32:], KernelVersion: "6.8.0-1031-aws", OSImage: "Ubuntu 24.04.2 LTS",
				ContainerRuntimeVersion: "containerd://2.0.5", KubeletVersion: "v1.34.3", OperatingSystem: "linux", Architecture: "amd64",
			},
		},
	}
	for _, kind := range []corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure} {
		node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{
			Type: kind, Status: corev1.ConditionFalse, Reason: "KubeletHasNo" + string(kind), Message: "kubelet has no such pressure", LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now(),
		})
	}
	node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{
		Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady", Message: "kubelet is posting ready status", LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now(),
	})
	return node
}

// images returns the 50 images that a kubelet reports at most, out of the 1,000 that its cluster runs.
func images(node int) (list []corev1.ContainerImage) {
	for _, i := range rand.New(rand.NewPCG(uint64(node), 0)).Perm(1000)[:50] {
		repository := fmt.Sprintf("registry.example.com/team-%d/production/services/service-%d", i%17, i/4)
		digest := sha256.Sum256(fmt.Append(nil, i))
		list = append(list, corev1.ContainerImage{Names: []string{fmt.Sprintf("%s@sha256:%x", repository, digest), fmt.Sprintf("%s:v1.%d.%d", repository, i%40, i%4)}, SizeBytes: int64(1e7 + i*712_345)})
	}
	return list
}

// realSizes returns an interceptor that gives the sandbox's Nodes and Machines the bulk of real ones as it serves them.
// Stored at that size, a large fleet would not fit in the benchmark's memory.
func realSizes() sandbox.Interceptor {
	fields := func(n int) string { // managedFields
		return `"managedFields":[{"manager":"manager","operation":"Update","fieldsType":"FieldsV1","fieldsV1":{` + numbered(n, `"f:field%d":{".":{},"f:reason":{},"f:status":{}}`) + `}}],`
	}
	list, _ := json.Marshal(images(0)) //nolint:errchkjson // strings and numbers
	node := strings.NewReplacer(`"metadata":{"name"`, `"metadata":{`+fields(75)+`"name"`, `"status":{`, `"status":{"images":`+string(list)+",")
	// A real Machine has ten conditions, and more in the older API's form.
	machine := strings.NewReplacer(`"metadata":{"name"`, `"metadata":{`+fields(65)+`"name"`, `"conditions":[`,
		`"conditions":[`+numbered(7, `{"type":"Condition%d","status":"True","reason":"AsExpected","message":"","observedGeneration":3,"lastTransitionTime":"2026-01-01T00:00:00Z"}`)+",")
	return func(w http.ResponseWriter, r sandbox.Request, serve func(http.ResponseWriter)) {
		switch r.Name {
		case "GET nodes":
			serve(padded{w, node})
		case "GET machines":
			serve(padded{w, machine})
		default:
			serve(w)
		}
	}
}

func numbered(n int, format string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ",")
}

// padded rewrites each list or event, which the sandbox sends in one Write.
type padded struct {
	http.ResponseWriter
	pad *strings.Replacer
}

func (p padded) Unwrap() http.ResponseWriter { return p.ResponseWriter }

func (p padded) Write(data []byte) (int, error) {
	var out bytes.Buffer
	_, _ = p.pad.WriteString(&out, string(data)) // a Buffer cannot fail
	_, err := out.WriteTo(p.ResponseWriter)
	return len(data), err
}

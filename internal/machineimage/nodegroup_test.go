package machineimage

import (
	"strings"
	"testing"

	"slipway/internal/kube"
)

func TestANodeGroupTakesItsImageInTheFieldThatItUses(t *testing.T) {
	t.Parallel()
	field, _ := Kinds{}.Of(infrastructure, "AWSManagedMachinePool")
	for _, c := range []struct{ spec, pinned, image, want string }{
		{"amiType: AL2023_x86_64_STANDARD", "", "1.34.1-20251103", "spec.amiVersion"},
		{"amiVersion: 1.33.5-20251001", "1.33.5-20251001", "1.34.1-20251103", "spec.amiVersion"},
		{"amiVersion: 1.33.5-20251001", "1.33.5-20251001", "ami-2", "takes a release"},
		{"awsLaunchTemplate: {ami: {id: ami-1}}", "ami-1", "ami-2", "spec.awsLaunchTemplate.ami.id"},
		{"awsLaunchTemplate: {instanceType: m5.large}", "", "ami-2", "spec.awsLaunchTemplate.ami.id"},
	} {
		pool := kube.Document{"spec": templateOf(c.spec).Value("spec.template.spec")}
		changes, _, err := field.Changes(pool, c.image)
		if pin := field.Read(pool); pin.Image != c.pinned {
			t.Errorf("%s pins %+v, want %q", c.spec, pin, c.pinned)
		}
		if err != nil && !strings.Contains(err.Error(), c.want) || err == nil && changes[0].Field != c.want {
			t.Errorf("%s with %s: got %+v and %v, want %s", c.spec, c.image, changes, err, c.want)
		}
	}
}

package web

import (
	"net/http"

	"slipway/internal/account"
	awssim "slipway/internal/sandbox/aws"
	kubesim "slipway/internal/sandbox/kube"
	"slipway/internal/testkit"
)

const noBifrost = "Health Check: failed to find any deployments in namespace bifrost"

// region is the one that the site is set up for.
func (s *site) region() *awssim.Region {
	return s.sandbox.AWS().Region(awssim.DefaultAccountID, "eu-west-1")
}

// inSecret adds a cluster that lacks only bifrost, and puts its kubeconfig in the secret kubeconfig-NAME.
func (s *site) inSecret(name string) *kubesim.Server {
	server := s.sandbox.AddStandalone(name, "v1.33.5-eks-036c24b", 1)
	server.Deploy("mattermost-operator", "mattermost-operator", 1, 1)
	server.Deploy("pgbouncer", "pgbouncer", 1, 1)
	s.region().PutSecret("kubeconfig-"+name, s.kubeconfig(server))
	return server
}

// external is the cluster prod, which was imported by secret, allows installations, and holds a VPC.
type external struct {
	*kubesim.Server
	vpc *awssim.VPC
	id  string
}

func (s *site) external() external {
	s.t.Helper()
	e := external{Server: s.inSecret("prod"), vpc: s.region().AddVPC(awssim.VPCSpec{Name: "prod-net"})}
	e.vpc.AddDatabase("shared-db", "multitenant-rds-dbproxy")
	e.vpc.AddBucket("prod")
	e.id = s.program(account.Admin).call("POST /clusters", object{"name": "prod", "secretName": "kubeconfig-prod", "vpcId": e.vpc.ID, "allowInstallations": true}).
		want(http.StatusCreated).at("id")
	return e
}

// heldBy returns the tags of a VPC that another provisioner has claimed.
func heldBy(clusterID, owner string) map[string]string {
	return map[string]string{"Available": "false", "CloudClusterID": clusterID, "CloudClusterOwner": owner, "CloudSecondaryClusterID": "none"}
}

// surveyed waits for a reading of the region that begins now.
func (s *site) surveyed() {
	s.t.Helper()
	asked := s.Now()
	s.await("the region to be read", func() bool {
		surveys := testkit.Must(s.DB.Surveys(s.t.Context()))
		if len(surveys) == 1 && surveys[0].TriedAt.After(asked) {
			return true
		}
		s.VPCs.Refresh()
		return false
	})
}

// drift has someone mark the cluster's VPC as available, and Slipway notice.
func (s *site) drift(e external) {
	s.region().SetTags(e.vpc.ID, map[string]string{"Available": "true"})
	s.surveyed()
}

func (s *site) wantHolder(vpc *awssim.VPC, clusterID string) {
	s.t.Helper()
	if got := vpc.AllTags()[vpc.ID]["CloudClusterID"]; got != clusterID {
		s.t.Errorf("the tags of %s name %s, want %s", vpc.ID, got, clusterID)
	}
}

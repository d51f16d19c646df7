package main

import (
	"testing"

	"slipway/handlers/api"
)

func TestTheClientAdoptsACopyAndRemovesACluster(t *testing.T) {
	t.Parallel()
	m := newTeam(t, "shop")
	west := m.simulation.AddManagement("west", "v1beta2")
	west.Restore(m.clusters["shop"].Backup())
	westID := decoded[api.Cluster](t, m.admin.do("cluster import west --kubeconfig", fileWith(t.TempDir(), "config", string(west.Kubeconfig())))).ID
	var shop api.Cluster
	await(t, "the copy", func() bool {
		shop = decoded[api.Cluster](t, m.admin.do("cluster show shop"))
		return len(shop.Copies) == 1
	})
	uid := shop.Copies[0].UID
	wantTexts(t, m.admin.do("cluster show shop").succeeds(t), "default/shop "+uid+" "+westID)

	m.admin.do("cluster adopt shop gone").start(t).exits(1, "leads to shop")
	if got := decoded[api.Cluster](t, m.admin.do("cluster adopt shop", uid)).ManagementID; got != westID {
		t.Errorf("shop is managed by %s, want %s", got, westID)
	}

	m.admin.do("cluster remove shop --yes").start(t).exits(5, "would only come back")
	m.admin.do("cluster remove mgmt").start(t).exits(1, "add --yes")
	m.approver.do("cluster remove mgmt --yes").start(t).exits(3, "admin")
	wantTexts(t, m.admin.do("cluster remove mgmt --yes").succeeds(t), "Removed mgmt")
	m.admin.do("cluster show mgmt").start(t).exits(4, "no cluster")
}

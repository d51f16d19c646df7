package main

import "testing"

func TestTheClientChangesLabelsAsKubectlDoes(t *testing.T) {
	t.Parallel()
	m := newTeam(t, "shop")
	wantTexts(t, m.admin.do("cluster label mgmt env=prdo team=platform").succeeds(t), "mgmt has env=prdo", "team=platform")
	wantTexts(t, m.admin.do("cluster label mgmt env=prod").succeeds(t), "mgmt has env=prod", "team=platform")
	m.admin.do("cluster label mgmt env").start(t).exits(1, "neither KEY=VALUE nor KEY-")
	m.admin.do("cluster label mgmt env- tema-").start(t).exits(1, `no label "tema"`)
	m.approver.do("cluster label mgmt env-").start(t).exits(3, "admin")
	wantTexts(t, m.admin.do("cluster label mgmt env- team-").succeeds(t), "mgmt has no labels")
	m.admin.do("cluster label shop env=prod").start(t).exits(5, "Cluster object")
}

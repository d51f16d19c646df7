package main

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"slipway/db"
	"slipway/handlers/api"
	"slipway/internal/account"
	"slipway/internal/fleet"
	"slipway/internal/sandbox"
	capisim "slipway/internal/sandbox/capi"
	"slipway/internal/testkit"
)

// remote runs the client as one person. Its environment has no HOME, so no test finds this machine's kubeconfig.
type remote map[string]string

func remoteAt(server, token string) remote {
	return remote{"SLIPWAY_SERVER": server, "SLIPWAY_TOKEN": token}
}

func (r remote) with(name, value string) remote {
	r = maps.Clone(r)
	r[name] = value
	return r
}

// do takes words with spaces between them, and then arguments as they are.
func (r remote) do(words string, args ...string) command {
	return command{args: append(strings.Fields(words), args...), env: r}
}

func decoded[T any](t *testing.T, c command) (value T) {
	t.Helper()
	c.args = append(c.args, "-o", "json")
	testkit.Check(json.Unmarshal([]byte(c.succeeds(t)), &value))
	return value
}

// exits waits for the end, checks the exit code and the one line of the error, and returns all that was printed.
func (r *running) exits(code int, cause string) string {
	r.t.Helper()
	await(r.t, "the command to end", r.hasEnded)
	got, message := 0, ""
	if r.err != nil {
		got, message = exitStatus(r.err), r.err.Error()
	}
	if got != code || !strings.Contains(message, cause) || strings.Contains(message, "\n") {
		r.t.Errorf("it exited with %d and %q, want %d and %q", got, message, code, cause)
	}
	return r.stdout.String() + r.stderr.String() + message
}

func wantTexts(t *testing.T, output string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(strings.Join(strings.Fields(output), " "), text) {
			t.Errorf("%q is missing from:\n%s", text, output)
		}
	}
}

func fileWith(dir, name, text string) string {
	path := filepath.Join(dir, name)
	testkit.Check(os.MkdirAll(filepath.Dir(path), 0o700))
	testkit.Check(os.WriteFile(path, []byte(text), 0o600))
	return path
}

// team is a server with an admin, an approver, and simulated clusters that the client has imported.
type team struct {
	dir             string
	server          serving
	admin, approver remote
	simulation      *sandbox.Sandbox
	clusters        map[string]*capisim.Cluster
}

func newTeam(t *testing.T, names ...string) team { return newTeamWith(t, "", nil, names...) }

// newTeamWith also takes the image that the clusters pin, and the server's flags.
func newTeamWith(t *testing.T, image string, flags []string, names ...string) team {
	dir, token := withAdmin(t)
	database := testkit.Must(dataDir(dir).open(t.Context()))
	testkit.Check(database.Update(t.Context(), func(tx db.Tx) error {
		return tx.AddUser(t.Context(), account.User{ID: fleet.NewID(), Name: "ben", Role: account.Approver}, "none", time.Now())
	}))
	testkit.Check(database.Close())
	m := team{dir: dir, simulation: testkit.Must(sandbox.Start(10 * time.Millisecond)), clusters: map[string]*capisim.Cluster{}}
	t.Cleanup(m.simulation.Close)
	m.server = serveIn(dir, flags...).serves(t)
	m.admin, m.approver = remoteAt(m.server.address, token), remoteAt(m.server.address, createToken(t, dir, "ben"))
	if len(names) == 0 {
		return m
	}
	management := m.simulation.AddManagement("mgmt", "v1beta2")
	for _, name := range names {
		m.clusters[name] = management.AddCluster(capisim.ClusterSpec{
			Name: name, Version: "v1.33.5", Image: image, Labels: map[string]string{"env": name}, CNI: "cilium", ControlPlane: 1, Workers: []capisim.Pool{{Name: "general", Replicas: 1}},
		})
	}
	m.admin.do("cluster import mgmt --kubeconfig", fileWith(t.TempDir(), "config", string(management.Kubeconfig()))).succeeds(t)
	await(t, "the clusters to be discovered", func() bool {
		return decoded[api.List[api.Cluster]](t, m.admin.do("cluster list --kind capi --state stable")).Total == len(names)
	})
	return m
}

package jobs

import (
	"bytes"
	"context"
	"strings"

	"slipway/db"
	"slipway/internal/fleet"
)

// arrival is a cluster that has answered to credentials that are not stored yet.
type arrival struct {
	inspection
	access fleet.Access
	pasted fleet.Kubeconfig // reduced; nil if it comes from a secret
}

// ReplaceCredentials gives an imported cluster another kubeconfig or secret, once the same cluster has answered to it.
func (s *Clusters) ReplaceCredentials(ctx context.Context, by fleet.User, id string, kubeconfig fleet.Kubeconfig, access fleet.Access) (fleet.Cluster, error) {
	old, err := s.DB.Cluster(ctx, id)
	if err != nil {
		return old, err
	}
	if !old.Imported() {
		return old, fleet.Errorf(fleet.Conflict, "%s is reached through %s: replace the credentials of that cluster", old.Name, old.ManagementName)
	}
	a, err := s.connect(ctx, kubeconfig, access, old.UtilitiesToCheck(s.Utilities))
	if err != nil {
		return old, err
	}
	if a.report.Identity != old.Report.Identity {
		return old, fleet.Errorf(fleet.Conflict, "these credentials are not for %s: %s is a different cluster", old.Name, a.report.Endpoint)
	}
	err = s.DB.Update(ctx, func(tx db.Tx) error {
		c, err := tx.Cluster(ctx, id)
		if err != nil {
			return err
		}
		return s.arrived(ctx, tx, c, a, c.Event(s.Now(), by.Name, "cluster.credentials", "Replaced the credentials: now "+a.String()))
	})
	if err != nil {
		return old, err
	}
	s.secrets.forget(old.Access)
	s.queue.Add(id)
	if err := s.checkManaged(ctx, id); err != nil {
		return old, err
	}
	return s.DB.Cluster(ctx, id)
}

// connect looks at a cluster with the credentials that a person gave.
func (s *Clusters) connect(ctx context.Context, pasted fleet.Kubeconfig, access fleet.Access, utilities []string) (a arrival, err error) {
	var kubeconfig fleet.Kubeconfig
	access.SecretName = strings.TrimSpace(access.SecretName)
	source := "the kubeconfig"
	switch {
	case access.SecretName == "":
		kubeconfig, err = s.Inspector.Reduce(pasted, access.Context)
		a.pasted, access.Context = kubeconfig, ""
	case len(bytes.TrimSpace(pasted)) > 0:
		err = fleet.Errorf(fleet.Invalid, "both a kubeconfig and a secret's name were given: choose one")
	default:
		kubeconfig, err = s.readSecret(ctx, access)
		source += " in the secret " + fleet.Quote(access.SecretName)
	}
	if err == nil {
		kubeconfig, err = s.signIn(ctx, kubeconfig, access.Scope)
	}
	if err != nil {
		return a, err
	}
	a.access = access
	a.inspection, err = s.askImported(ctx, kubeconfig, utilities)
	if err != nil && fleet.CodeOf(err) != fleet.Internal { // which is not the kubeconfig's fault, and must reach the log
		err = fleet.Errorf(fleet.Invalid, "%s cannot be used: %s", source, fleet.MessageOf(err))
	}
	return a, err
}

func (a arrival) String() string {
	if a.access.SecretName != "" {
		return a.report.Endpoint + ", by the secret " + fleet.Quote(a.access.SecretName)
	}
	return a.report.Endpoint
}

// arrived stores a cluster's credentials with what it answered. Of a secret, only the name is stored.
func (s *Clusters) arrived(ctx context.Context, tx db.Tx, c fleet.Cluster, a arrival, why fleet.Event) error {
	c.Access = a.access
	if err := s.answered(ctx, tx, &c, a.inspection, why); err != nil {
		return err
	}
	if a.pasted == nil {
		return tx.DeleteCredential(ctx, c.ID)
	}
	return tx.SetCredential(ctx, fleet.Credential{ClusterID: c.ID, Sealed: s.Key.Seal(a.pasted, c.ID)})
}

package clusters

import (
	"bytes"
	"context"
	"strings"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// connection is a successful probe with credentials that are not stored yet.
type connection struct {
	inspection
	access  fleet.Access
	byAdmin fleet.Destination // zero unless an admin confirmed where its tokens go
}

// ReplaceCredentials gives an imported cluster another means of access, once the same cluster has answered to it.
func (s *Service) ReplaceCredentials(ctx context.Context, by account.User, id string, kubeconfig fleet.Kubeconfig, access fleet.Access) (fleet.Cluster, error) {
	old, err := s.DB.Cluster(ctx, id)
	if err != nil {
		return old, err
	}
	if old.Missing() {
		return old, fault.Errorf(fault.Conflict, "%s is missing: import it, or the management cluster that has it now, and it keeps this entry", old.Name)
	}
	if !old.Imported() {
		return old, fault.Errorf(fault.Conflict, "%s is reached through %s: replace the credentials of that cluster", old.Name, old.ManagementName)
	}
	a, err := s.connect(ctx, kubeconfig, access, old.UtilitiesToCheck(s.options.Utilities))
	if err != nil {
		return old, err
	}
	if a.report.Identity != old.Report.Identity {
		return old, fault.Errorf(fault.Conflict, "these credentials are not for %s: %s is a different cluster", old.Name, a.report.Endpoint)
	}
	err = s.DB.Update(ctx, func(tx db.Tx) error {
		c, err := tx.Cluster(ctx, id)
		if err != nil {
			return err
		}
		return s.saveConnection(ctx, tx, c, a, c.Event(s.Now(), by.Name, "cluster.credentials", "Replaced the credentials: now "+a.String()))
	})
	if err != nil {
		return old, err
	}
	s.secrets.forget(old.Access)
	s.queue.Add(id)
	if err := s.enqueueManaged(ctx, id); err != nil {
		return old, err
	}
	return s.DB.Cluster(ctx, id)
}

// connect probes a cluster with the credentials that a person gave.
func (s *Service) connect(ctx context.Context, pasted fleet.Kubeconfig, access fleet.Access, utilities []string) (a connection, err error) {
	access.SecretName, access.CloudName = strings.TrimSpace(access.SecretName), strings.TrimSpace(access.CloudName)
	var kubeconfig fleet.Kubeconfig
	source := "the kubeconfig"
	switch isPasted := len(bytes.TrimSpace(pasted)) > 0; {
	case access.CloudName == "" && access.Proxy != "":
		err = fault.Errorf(fault.Invalid, "a proxy URL goes only with an EKS cluster's name: a kubeconfig names its proxy in proxy-url")
	case access.InCluster && (isPasted || access.SecretName+access.CloudName != ""):
		err = fault.Errorf(fault.Invalid, "the cluster that Slipway runs in was asked for beside other credentials: choose one")
	case access.InCluster:
		kubeconfig, err = s.options.Inspector.OwnKubeconfig()
		access.Context, source = "", "the pod's ServiceAccount"
	case access.CloudName != "" && (isPasted || access.SecretName != ""):
		err = fault.Errorf(fault.Invalid, "an EKS cluster's name was given with a kubeconfig or a secret's name: choose one")
	case access.CloudName != "":
		kubeconfig, access.Scope, err = s.options.Authenticator.Find(ctx, access)
		access.Proxy, access.Context, source = access.Proxy.Redacted(), "", "the EKS cluster "+access.CloudName
	case access.SecretName == "":
		kubeconfig, err = s.options.Inspector.Reduce(pasted, access.Context)
		access.Context = ""
	case isPasted:
		err = fault.Errorf(fault.Invalid, "both a kubeconfig and a secret's name were given: choose one")
	default:
		kubeconfig, err = s.readSecret(ctx, access)
		source += " in the secret " + display.Sanitize(access.SecretName)
	}
	if err != nil {
		return a, err
	}
	t, err := s.signIn(ctx, fleet.Cluster{Access: access}, kubeconfig)
	if err == nil {
		err = s.checkToken(ctx, t)
	}
	if err != nil { // which is not the kubeconfig's fault
		return a, err
	}
	if access.Confirmed == t.Destination.Code {
		a.byAdmin = t.Destination
	}
	a.access = access
	a.access.Confirmed = t.Destination.Code
	a.inspection, err = s.readAndRecognize(ctx, t, kubeconfig, utilities)
	if access.SecretName == "" && !access.InCluster && a.issued == nil {
		a.issued = kubeconfig
	}
	if err != nil && fault.CodeOf(err) != fault.Internal { // which is not the kubeconfig's fault, and must reach the log
		err = fault.Errorf(fault.Invalid, "%s cannot be used: %s", source, fault.MessageOf(err))
	}
	return a, err
}

func (a connection) String() string {
	text := a.report.Endpoint
	if a.report.Proxy != "" {
		text += ", through the proxy " + display.Sanitize(a.report.Proxy.String())
	}
	if a.access.SecretName != "" {
		text += ", by the secret " + display.Sanitize(a.access.SecretName)
	}
	return text
}

// saveConnection stores a cluster's credentials and its probe. A secret is stored only by its name, and the pod's token not at all.
func (s *Service) saveConnection(ctx context.Context, tx db.Tx, c fleet.Cluster, a connection, why fleet.Event) error {
	c.Access = a.access
	if err := tx.DeleteCredential(ctx, c.ID); err != nil {
		return err
	}
	events := []fleet.Event{why}
	if a.byAdmin.Code != "" {
		events = append(events, c.Event(why.At, why.Actor, "cluster.confirm", "Confirmed sending the "+a.byAdmin.Description))
	}
	return s.recordSuccess(ctx, tx, &c, a.inspection, events...)
}

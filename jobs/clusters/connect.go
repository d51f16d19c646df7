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
	access         fleet.Access
	adminConfirmed fleet.Destination // set if an admin confirmed where the tokens are sent
}

// ReplaceCredentials replaces an imported cluster's credentials, after verifying that the new ones reach the same cluster.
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
	conn, err := s.connect(ctx, kubeconfig, access, old.UtilitiesToCheck(s.options.Utilities))
	if err != nil {
		return old, err
	}
	if conn.report.Identity != old.Report.Identity {
		return old, fault.Errorf(fault.Conflict, "these credentials are not for %s: %s is a different cluster", old.Name, conn.report.Endpoint)
	}
	err = s.DB.Update(ctx, func(tx db.Tx) error {
		c, err := tx.Cluster(ctx, id)
		if err != nil {
			return err
		}
		return s.saveConnection(ctx, tx, c, conn, c.Event(s.Now(), by.Name, "cluster.credentials", "Replaced the credentials: now "+conn.String()))
	})
	if err != nil {
		return old, err
	}
	s.secrets.delete(secretKey(old.Access))
	s.queue.Add(id)
	if err := s.enqueueManaged(ctx, id); err != nil {
		return old, err
	}
	return s.DB.Cluster(ctx, id)
}

// connect probes a cluster with the credentials that a person gave.
func (s *Service) connect(ctx context.Context, pasted fleet.Kubeconfig, access fleet.Access, utilities []string) (conn connection, err error) {
	access.SecretName, access.CloudName = strings.TrimSpace(access.SecretName), strings.TrimSpace(access.CloudName)
	var kubeconfig fleet.Kubeconfig
	source := "the kubeconfig"
	switch isPasted := len(bytes.TrimSpace(pasted)) > 0; {
	case access.CloudName == "" && access.Proxy != "":
		err = fault.Errorf(fault.Invalid, "a proxy URL applies only to an import by the cluster's name at its cloud provider: in a kubeconfig, set proxy-url instead")
	case access.InCluster && (isPasted || access.SecretName+access.CloudName != ""):
		err = fault.Errorf(fault.Invalid, "both the cluster that Slipway runs in and other credentials were given: choose one")
	case access.InCluster:
		kubeconfig, err = s.options.Inspector.OwnKubeconfig()
		access.Context, source = "", "the pod's ServiceAccount"
	case access.CloudName != "" && (isPasted || access.SecretName != ""):
		err = fault.Errorf(fault.Invalid, "a cluster's name at its cloud provider was given with a kubeconfig or a secret's name: choose one")
	case access.CloudName != "":
		kubeconfig, access.Scope, err = s.options.Authenticator.Find(ctx, access)
		access.Proxy, access.Context, source = access.Proxy.Redacted(), "", "the cluster "+access.CloudName+" in "+access.Scope.String()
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
		return conn, err
	}
	t, err := s.signIn(ctx, fleet.Cluster{Access: access}, kubeconfig)
	if err == nil {
		err = s.checkToken(ctx, t)
	}
	if err != nil { // returned as is, because the kubeconfig is not at fault
		return conn, err
	}
	if access.Confirmed == t.Destination.Code {
		conn.adminConfirmed = t.Destination
	}
	conn.access = access
	conn.access.Confirmed = t.Destination.Code
	conn.inspection, err = s.readAndRecognize(ctx, t, kubeconfig, utilities)
	if access.SecretName == "" && !access.InCluster && conn.newKubeconfig == nil {
		conn.newKubeconfig = kubeconfig
	}
	if err != nil && fault.CodeOf(err) != fault.Internal { // an internal error must be logged, not blamed on the kubeconfig
		err = fault.Errorf(fault.Invalid, "%s cannot be used: %s", source, fault.MessageOf(err))
	}
	return conn, err
}

func (conn connection) String() string {
	text := conn.report.Endpoint
	if conn.report.Proxy != "" {
		text += ", through the proxy " + display.Sanitize(conn.report.Proxy.String())
	}
	if conn.access.SecretName != "" {
		text += ", by the secret " + display.Sanitize(conn.access.SecretName)
	}
	return text
}

// saveConnection stores a cluster's credentials and first probe. It stores only the name of a secret, and never the pod's token.
func (s *Service) saveConnection(ctx context.Context, tx db.Tx, c fleet.Cluster, conn connection, event fleet.Event) error {
	c.Access = conn.access
	if err := tx.DeleteCredential(ctx, c.ID); err != nil {
		return err
	}
	// After a partial read, keep the stored description. The next probe reads again, and keeps only the parts that still fail.
	if fresh := conn.hosted; fresh.Problem != "" && fresh.Endpoint == c.Hosted.Endpoint {
		conn.hosted = c.Hosted
		conn.hosted.Scope, conn.hosted.Problem, conn.hosted.Partial = fresh.Scope, fresh.Problem, true
	}
	events := []fleet.Event{event}
	if conn.adminConfirmed.Code != "" {
		events = append(events, c.Event(event.At, event.Actor, "cluster.confirm", "Confirmed sending the "+conn.adminConfirmed.Description))
	}
	return s.recordSuccess(ctx, tx, &c, conn.inspection, events...)
}

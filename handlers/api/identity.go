package api

import (
	"context"
	"net/http"
	"time"

	"slipway/internal/account"
	"slipway/internal/fleet"
)

// Copy is a Cluster object that leads to a cluster, beside the one that the cluster follows.
type Copy struct {
	ManagementID string `json:"managementId"`
	Namespace    string `json:"namespace"`
	Name         string `json:"name"`
	UID          string `json:"uid"`
	Paused       bool   `json:"paused"`
}

// Staleness says that what discovery has of a cluster is no longer kept current.
type Staleness struct {
	Since time.Time `json:"since"`
	Why   string    `json:"why"`
}

// Adoption names the Cluster object that a cluster is to follow.
type Adoption struct {
	UID string `json:"uid" doc:"Of one of the cluster's copies."`
}

func (a *api) identityRoutes() {
	handle(a, operation{"adoptCopy", http.MethodPost, "/clusters/{id}/adopt", account.Admin, "Have a cluster follow another of its Cluster objects", 0}, a.adoptCopy)
}

func (a *api) adoptCopy(ctx context.Context, in *struct {
	ID   string `path:"id"`
	Body Adoption
},
) (Cluster, error) {
	c, err := a.Clusters.Adopt(ctx, caller(ctx), in.ID, in.Body.UID)
	return a.clusterOf(c), err
}

func copyOf(o fleet.Copy) Copy {
	return Copy{ManagementID: o.ManagementID, Namespace: o.Source.Namespace, Name: o.Source.Name, UID: o.Source.UID, Paused: o.Source.Paused}
}

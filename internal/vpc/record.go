package vpc

import (
	"strings"

	"slipway/internal/fleet"
)

// Record describes a cluster in mattermost-cloud's format for external clusters. Other programs read it, so its keys are fixed.
type Record struct {
	ID                          string
	State                       fleet.ClusterState
	Provider                    string
	ProviderMetadataExternal    ProviderMetadata
	Provisioner                 string
	ProvisionerMetadataExternal ProvisionerMetadata
	AllowInstallations          bool
}

// ProviderMetadata describes the cluster's infrastructure in a Record.
type ProviderMetadata struct {
	HasAWSInfrastructure bool
}

// ProvisionerMetadata describes the cluster itself in a Record.
type ProvisionerMetadata struct {
	Name       string
	SecretName string
	Version    string
	VPC        string   `json:",omitempty"`
	Warnings   []string `json:",omitempty"`
}

// RecordOf returns the cluster's Record. The provider is always external, since Slipway creates no clusters.
func RecordOf(c fleet.Cluster) Record {
	metadata := ProvisionerMetadata{
		Name: provisionerName(c.ID), SecretName: c.Access.SecretName, Version: strings.TrimPrefix(c.Report.Version, "v"), VPC: c.VPCID,
	}
	for _, w := range c.Warnings {
		metadata.Warnings = append(metadata.Warnings, w.Message)
	}
	return Record{
		ID: c.ID, State: c.State, AllowInstallations: c.AllowInstallations,
		Provider: string(fleet.External), ProviderMetadataExternal: ProviderMetadata{HasAWSInfrastructure: c.VPCID != ""},
		Provisioner: string(fleet.External), ProvisionerMetadataExternal: metadata,
	}
}

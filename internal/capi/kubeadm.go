package capi

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"
	"strings"

	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/preflight"
)

// kubeadmSpec has the fields of a KubeadmConfigSpec that a new Kubernetes version can break.
type kubeadmSpec struct {
	Cluster struct {
		APIServer         component      `json:"apiServer"`
		ControllerManager component      `json:"controllerManager"`
		Scheduler         component      `json:"scheduler"`
		Gates             preflight.Args `json:"featureGates"`
	} `json:"clusterConfiguration"`
	Init     registration `json:"initConfiguration"`
	Join     registration `json:"joinConfiguration"`
	Boot     []string     `json:"bootCommands"`
	Pre      []string     `json:"preKubeadmCommands"`
	Post     []string     `json:"postKubeadmCommands"`
	Files    []file       `json:"files"`
	Ignition struct {
		Linux struct {
			Config string `json:"additionalConfig"`
		} `json:"containerLinuxConfig"`
	} `json:"ignition"`
}

type component struct {
	Args preflight.Args `json:"extraArgs"`
}

type registration struct {
	Node struct {
		Args preflight.Args `json:"kubeletExtraArgs"`
	} `json:"nodeRegistration"`
}

type file struct {
	Path     string `json:"path"`
	Encoding string `json:"encoding"`
	Content  string `json:"content"`
	From     struct {
		Secret ref `json:"secret"`
	} `json:"contentFrom"`
}

// flagFields lists the fields that hold flags, with path as their prefix. A worker's kubeadm ignores clusterConfiguration.
func (s kubeadmSpec) flagFields(path string, controlPlane bool) []preflight.FlagField {
	fields := []preflight.FlagField{
		{Path: path + ".initConfiguration.nodeRegistration.kubeletExtraArgs", Component: fleet.Kubelet, Args: s.Init.Node.Args},
		{Path: path + ".joinConfiguration.nodeRegistration.kubeletExtraArgs", Component: fleet.Kubelet, Args: s.Join.Node.Args},
	}
	if !controlPlane {
		return fields
	}
	path += ".clusterConfiguration"
	return append(fields,
		preflight.FlagField{Path: path + ".apiServer.extraArgs", Component: fleet.APIServer, Args: s.Cluster.APIServer.Args},
		preflight.FlagField{Path: path + ".controllerManager.extraArgs", Component: fleet.ControllerManager, Args: s.Cluster.ControllerManager.Args},
		preflight.FlagField{Path: path + ".scheduler.extraArgs", Component: fleet.Scheduler, Args: s.Cluster.Scheduler.Args},
		preflight.FlagField{Path: path + ".featureGates", Component: fleet.Kubeadm, Args: s.Cluster.Gates, Gates: true},
	)
}

// texts lists the commands and files that a machine runs or writes at boot, with path as their prefix.
func (s kubeadmSpec) texts(path string) []preflight.Text {
	texts := []preflight.Text{{Path: path + ".ignition.containerLinuxConfig.additionalConfig", Content: s.Ignition.Linux.Config}}
	for field, commands := range map[string][]string{"bootCommands": s.Boot, "preKubeadmCommands": s.Pre, "postKubeadmCommands": s.Post} {
		for i, command := range commands {
			texts = append(texts, preflight.Text{Path: fmt.Sprintf("%s.%s[%d]", path, field, i), Content: command})
		}
	}
	for _, f := range s.Files {
		text := preflight.Text{Path: fmt.Sprintf("%s.files[path=%s]", path, display.Sanitize(f.Path))}
		text.Content, text.Unread = f.decode()
		texts = append(texts, text)
	}
	return texts
}

// maxFile bounds what one compressed file may grow to.
const maxFile = 4 << 20

func (f file) decode() (content, unread string) {
	if name := f.From.Secret.Name; name != "" {
		return "", "its content is in Secret " + name + ", which Slipway does not read"
	}
	data, err := []byte(f.Content), error(nil)
	if strings.Contains(f.Encoding, "base64") {
		data, err = base64.StdEncoding.DecodeString(strings.Join(strings.Fields(f.Content), ""))
	}
	if err == nil && strings.Contains(f.Encoding, "gzip") {
		var packed *gzip.Reader
		if packed, err = gzip.NewReader(bytes.NewReader(data)); err == nil {
			data, err = io.ReadAll(io.LimitReader(packed, maxFile+1))
		}
	}
	switch {
	case err != nil:
		return "", "its content is not valid " + f.Encoding
	case len(data) > maxFile:
		return "", fmt.Sprintf("its content is larger than %d MiB", maxFile>>20)
	}
	return string(data), ""
}

package cli

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"slipway/internal/display"
)

// readKubeconfig picks a context as kubectl does, and returns a kubeconfig with only that context and its files inlined. It runs no exec plugin.
func readKubeconfig(file, context string, getenv func(string) string) (text, chosen string, err error) {
	config, where, err := loadKubeconfig(file, getenv)
	if err != nil {
		return "", "", err
	}
	names := slices.Collect(maps.Keys(config.Contexts))
	if chosen = cmp.Or(context, config.CurrentContext); chosen == "" && len(names) == 1 {
		chosen = names[0]
	}
	switch {
	case len(names) == 0:
		return "", "", fail(exitOther, "there is no context in %s: name a kubeconfig with --kubeconfig", where)
	case chosen == "":
		return "", "", fail(exitOther, "%s has no current context: choose with --context among %s", where, display.ListNames(names))
	case config.Contexts[chosen] == nil:
		return "", "", fail(exitOther, "%s has no context %q: choose with --context among %s", where, chosen, display.ListNames(names))
	}
	config.CurrentContext, config.Extensions = chosen, nil
	if err := clientcmdapi.MinifyConfig(config); err != nil {
		return "", "", fail(exitOther, "the context %q is incomplete: %v", chosen, err)
	}
	if err := inline(config); err != nil {
		// Omit the path: people sometimes paste a key where a file name belongs.
		if unread, ok := errors.AsType[*fs.PathError](err); ok {
			err = unread.Err
		}
		return "", "", fail(exitOther, "check the certificate-authority, client-certificate, client-key and tokenFile of the context %q: %v", chosen, err)
	}
	written, err := clientcmd.Write(*config)
	return string(written), chosen, err
}

func loadKubeconfig(file string, getenv func(string) string) (config *clientcmdapi.Config, where string, err error) {
	rules := clientcmd.ClientConfigLoadingRules{ExplicitPath: file, Precedence: filepath.SplitList(getenv("KUBECONFIG"))}
	if file == "" && len(rules.Precedence) == 0 {
		if getenv("HOME") == "" {
			return nil, "", errors.New("name a kubeconfig with --kubeconfig")
		}
		rules.Precedence = []string{filepath.Join(getenv("HOME"), ".kube", "config")}
	}
	where = cmp.Or(file, strings.Join(rules.Precedence, ", "))
	config, err = rules.Load()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, "", fail(exitOther, "%s does not exist: name a kubeconfig with --kubeconfig", where)
	case err != nil: // clientcmd's message can quote the credential that it failed on
		return nil, "", fail(exitOther, "cannot read %s as a kubeconfig: kubectl config view says why", where)
	}
	return config, where, nil
}

// inline embeds the files that the config refers to, including tokenFile, which clientcmd skips. As in kubectl, tokenFile wins over token.
func inline(config *clientcmdapi.Config) error {
	for _, user := range config.AuthInfos {
		if user.TokenFile != "" {
			token, err := os.ReadFile(user.TokenFile)
			if err != nil {
				return err
			}
			user.Token, user.TokenFile = strings.TrimSpace(string(token)), ""
		}
	}
	return clientcmdapi.FlattenConfig(config)
}

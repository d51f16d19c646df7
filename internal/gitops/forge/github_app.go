package forge

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/google/go-github/v93/github"
	"golang.org/x/sync/semaphore"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// ParsePrivateKey checks a GitHub App's private key, and returns it with clean lines.
func ParsePrivateKey(pem string) (fleet.BearerToken, error) {
	// An environment variable often holds the key with \n spelled out, and a pasted one is often indented.
	var clean strings.Builder
	for line := range strings.Lines(strings.ReplaceAll(strings.TrimPrefix(pem, "\ufeff"), `\n`, "\n")) {
		if line = strings.TrimSpace(line); line != "" {
			clean.WriteString(line + "\n")
		}
	}
	if _, err := jwt.ParseRSAPrivateKeyFromPEM([]byte(clean.String())); err != nil {
		return "", fault.Errorf(fault.Invalid, "the private key is not an RSA key in PEM without a passphrase; use the whole .pem file that GitHub generates in the app's settings")
	}
	return fleet.BearerToken(clean.String()), nil
}

// renewBefore is how long before its end a token is replaced. It outlasts the longest operation.
const renewBefore = 6 * time.Minute

// githubApp is a credential: it trades an app's key for tokens that reach one repository.
type githubApp struct {
	app         fleet.GitHubApp
	owner, name string
	sdk         *github.Client // signs in as the app itself
	now         func() time.Time

	lock    *semaphore.Weighted // a mutex that a caller can stop waiting for
	current *github.InstallationToken
}

func newGitHubApp(s *server, app fleet.GitHubApp, owner, name string) (*githubApp, error) {
	a := &githubApp{app: app, owner: owner, name: name, now: s.now, lock: semaphore.NewWeighted(1)}
	var err error
	a.sdk, err = githubSDK(s, s.client(a.signJWT))
	return a, err
}

func (a *githubApp) signJWT(context.Context) (string, error) {
	key, err := jwt.ParseRSAPrivateKeyFromPEM([]byte(a.app.PrivateKey))
	if err != nil {
		return "", fault.Errorf(fault.Refused, "the private key of GitHub App %s is not an RSA key in PEM; generate one in the app's settings", a.app.ID)
	}
	// GitHub allows ten minutes. The margins are for clocks that differ.
	return jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.RegisteredClaims{
		Issuer:    a.app.ID,
		IssuedAt:  jwt.NewNumericDate(a.now().Add(-time.Minute)),
		ExpiresAt: jwt.NewNumericDate(a.now().Add(8 * time.Minute)),
	}).SignedString(key)
}

func (a *githubApp) token(ctx context.Context) (string, error) {
	if err := a.lock.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer a.lock.Release(1)
	if a.current.GetExpiresAt().Sub(a.now()) < renewBefore {
		token, err := a.newToken(ctx)
		if err != nil {
			return "", a.explain(err)
		}
		a.current = token
	}
	return a.current.GetToken(), nil
}

func (a *githubApp) newToken(ctx context.Context) (*github.InstallationToken, error) {
	installation, _, err := a.sdk.Apps.GetRepositoryInstallation(ctx, a.owner, a.name)
	if err != nil {
		return nil, err
	}
	held := installation.GetPermissions()
	if held.GetContents() != "write" || held.GetPullRequests() != "write" {
		return nil, fault.Errorf(fault.Refused, "GitHub App %s may not push to %s/%s; give it write access to Contents and Pull requests, and accept that in its installation", a.app.ID, a.owner, a.name)
	}
	// GitHub refuses a request for a permission that the app lacks.
	needed := &github.InstallationPermissions{Contents: new("write"), PullRequests: new("write")}
	if held.GetChecks() != "" {
		needed.Checks = new("read")
	}
	if held.GetStatuses() != "" {
		needed.Statuses = new("read")
	}
	token, _, err := a.sdk.Apps.CreateInstallationToken(ctx, installation.GetID(), &github.InstallationTokenOptions{Repositories: []string{a.name}, Permissions: needed})
	return token, err
}

// explain replaces a rejection, which would otherwise read as the answer to the call that needed the token.
func (a *githubApp) explain(err error) error {
	switch r := rejectionOf(err); r.status {
	case 0:
		return err
	case http.StatusUnauthorized:
		return fault.Errorf(fault.Refused, "GitHub does not accept the key of app %s%s; check the app's ID, its private key and this server's clock", a.app.ID, r.quote())
	default:
		return fault.Errorf(fault.Refused, "GitHub App %s has no access to %s/%s%s; check the URL, and install the app on that repository", a.app.ID, a.owner, a.name, r.quote())
	}
}

// forgetRevoked wraps next so that a token which GitHub has revoked is not used again.
func (a *githubApp) forgetRevoked(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		response, err := next.RoundTrip(r)
		if rejected(err, http.StatusUnauthorized) && a.lock.Acquire(r.Context(), 1) == nil {
			defer a.lock.Release(1)
			a.current = nil
			return nil, fault.Errorf(fault.Unavailable, "GitHub no longer accepts the token of app %s; the next call gets a new one", a.app.ID)
		}
		return response, err
	})
}

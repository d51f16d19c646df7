package forgesim

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"slipway/internal/fleet"
	"slipway/internal/sandbox/sim"
)

const (
	appID              = "4711"
	appClientID        = "Iv23liSandbox"
	installationID     = 42
	installationPrefix = "ghs_"
)

// appKey is shared, because it takes a while to make.
var appKey = sync.OnceValue(func() *rsa.PrivateKey { return sim.Must(rsa.GenerateKey(rand.Reader, 2048)) })

// AppRepository is Repository with a GitHub App in place of the token. The app is installed unless the role is Stranger.
func (f *Forge) AppRepository() fleet.Repository {
	r := f.Repository()
	key := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(appKey())})
	r.Token, r.App = "", fleet.GitHubApp{ID: appID, PrivateKey: fleet.BearerToken(key)}
	return r
}

// asApp admits a call whose JWT the app has signed.
func (g github) asApp(handle func(call) answer) func(call) answer {
	return func(c call) answer {
		claims := jwt.MapClaims{} // the issuer may be a string or a number
		_, err := jwt.ParseWithClaims(bearer(c), claims, func(*jwt.Token) (any, error) { return appKey().Public(), nil },
			jwt.WithValidMethods([]string{"RS256"}), jwt.WithExpirationRequired(), jwt.WithIssuedAt())
		switch issuer := fmt.Sprint(claims["iss"]); {
		case err != nil || claims["iat"] == nil:
			return githubError(http.StatusUnauthorized, "A JSON web token could not be decoded")
		case time.Until(sim.Must(claims.GetExpirationTime()).Time) > 10*time.Minute:
			return githubError(http.StatusUnauthorized, "'Expiration time' claim ('exp') is too far in the future")
		case issuer != appID && issuer != appClientID:
			return githubError(http.StatusNotFound, "Integration not found")
		case g.quota.exceeded():
			return g.rateLimited(c)
		case g.settings.Role == Stranger:
			return githubNotFound
		}
		return handle(c)
	}
}

func (g github) appPermissions() object {
	access := "write"
	if g.readOnly() {
		access = "read"
	}
	return object{"contents": access, "pull_requests": access, "checks": "read", "statuses": "read", "metadata": "read"}
}

func (g github) getInstallation(c call) answer {
	if !g.isNamedBy(c) {
		return githubNotFound
	}
	return ok(object{"id": installationID, "client_id": appClientID, "account": object{"login": g.owner()}, "permissions": g.appPermissions()})
}

func (g github) createInstallationToken(c call, r struct{ Permissions map[string]string }) answer {
	if c.PathValue("id") != fmt.Sprint(installationID) {
		return githubNotFound
	}
	for name, wanted := range r.Permissions {
		if granted := g.appPermissions()[name]; granted != wanted && granted != "write" {
			return unprocessable("The permissions requested are not granted to this installation.")
		}
	}
	token := installationPrefix + rand.Text()
	g.tokens[token] = time.Now().Add(g.settings.TokenLifetime)
	return created(object{"token": token, "expires_at": timestamp(g.tokens[token]), "permissions": g.appPermissions(), "repository_selection": "selected"})
}

package web

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"slipway/handlers"
	"slipway/handlers/api"
	"slipway/internal/account"
	"slipway/internal/fleet"
	"slipway/static"
)

const socketPath = "/ws"

// addRoutes registers every route with the minimum role that may call it.
func (s *Server) addRoutes() {
	p := s.pages
	add := func(method, path string, r rule, handler echo.HandlerFunc) {
		s.rules[route{method, path}] = r
		s.echo.Add(method, path, handler)
	}
	get := func(path string, r rule, handler echo.HandlerFunc) { add(http.MethodGet, path, r, handler) }
	post := func(path string, r rule, handler echo.HandlerFunc) { add(http.MethodPost, path, r, handler) }
	var (
		anyone   = rule{public: true}
		livePage = rule{role: account.Viewer, live: true}
		viewer   = rule{role: account.Viewer}
		operator = rule{role: account.Operator}
		admin    = rule{role: account.Admin}
	)

	get("/healthz", anyone, s.healthz)
	add(http.MethodHead, "/healthz", anyone, s.healthz)
	get("/readyz", anyone, s.readyz)
	add(http.MethodHead, "/readyz", anyone, s.readyz)
	get(metricsPath, viewer, s.metrics)
	get(static.Prefix+"*", anyone, echo.WrapHandler(static.Handler()))
	get("/login", anyone, p.SignInForm)
	post("/login", anyone, p.SignIn)
	get(handlers.SSOPath, anyone, p.BeginSSO)
	get(handlers.SSOReturnPath, anyone, p.FinishSSO)
	get("/setup", anyone, p.SetupForm)
	post("/setup", anyone, p.Setup)
	if p.Simulated {
		post("/login/demo", anyone, onLoopback(p.SignInAs))
	}
	post("/logout", viewer, p.SignOut)
	get(socketPath, viewer, s.socket)

	get("/", livePage, p.Overview)
	get("/search", livePage, p.Search)
	get("/search/suggestions", viewer, p.Suggest)
	get("/audit", livePage, p.Audit)
	get("/audit/export", viewer, p.DownloadAudit)
	get("/clusters", livePage, p.ClusterList)
	get("/clusters/import", admin, p.ImportForm)
	post("/clusters", admin, p.Import)
	post("/clusters/test", admin, p.TestImport)
	get("/clusters/:id", livePage, p.Cluster)
	get("/clusters/:id/nodes", livePage, p.NodeList)
	post("/clusters/:id/refresh", operator, p.RefreshCluster)
	post("/clusters/:id/remove", admin, p.RemoveCluster)
	post("/clusters/:id/adopt", admin, p.AdoptCopy)
	post("/clusters/:id/settings", admin, p.ConfigureCluster)
	post("/clusters/:id/labels", admin, p.RelabelCluster)
	get("/clusters/:id/credentials", admin, p.CredentialsForm)
	post("/clusters/:id/credentials", admin, p.ReplaceCredentials)
	post("/clusters/:id/vpc", admin, p.ClaimForCluster)
	post("/clusters/:id/upgrades", operator, p.RequestUpgrade)
	get("/clusters/:id/request", operator, p.RequestForm)
	post("/clusters/:id/request", operator, p.RequestUpgrade)
	get("/images", livePage, p.ImageList)
	get("/readiness/export", viewer, p.DownloadReadiness)
	get("/eks-clusters", livePage, p.EKSList)
	post("/eks-clusters", admin, p.ImportPicked)
	post("/eks-clusters/refresh", operator, p.RefreshVPCs)
	get("/vpcs", livePage, p.VPCList)
	post("/vpcs/refresh", operator, p.RefreshVPCs)
	get("/vpcs/:id", livePage, p.VPC)
	post("/vpcs/:id/claim", admin, p.ClaimVPC)
	post("/vpcs/:id/release", admin, p.ReleaseVPC)
	post("/vpcs/:id/repair", admin, p.RepairVPC)
	get("/warnings", livePage, p.WarningList)
	post("/warnings/:id/snooze", operator, p.Snooze)
	post("/warnings/:id/wake", operator, p.Unsnooze)
	get("/readiness", livePage, p.ReadinessPage)
	post("/readiness/refresh", operator, p.CheckReadiness)
	post("/readiness/rollout", operator, p.RollOutReady)
	get("/clusters/:id/readiness", livePage, p.ClusterReadinessPage)
	post("/clusters/:id/readiness", operator, p.CheckClusterReadiness)
	get("/addons", livePage, p.AddonsPage)
	get("/causes", viewer, p.Causes)
	get("/upgrades", livePage, p.UpgradeList)
	get("/upgrades/:id", livePage, p.Upgrade)
	get("/upgrades/:id/report", viewer, p.Report)
	get("/upgrades/:id/checks", livePage, p.CheckResults)
	post("/upgrades/:id/revert", operator, p.RevertUpgrade)
	for _, action := range fleet.Actions {
		post("/upgrades/:id/"+string(action), rule{role: action.Role()}, p.Decide(action))
	}
	get("/rollouts", livePage, p.RolloutList)
	post("/rollouts", operator, p.RequestRollout)
	get("/rollouts/new", operator, p.RolloutForm)
	post("/rollouts/new", operator, p.EditRolloutForm)
	get("/rollouts/:id", livePage, p.Rollout)
	get("/rollouts/:id/report", viewer, p.RolloutReport)
	post("/rollouts/:id/revert", operator, p.RevertRollout)
	for _, action := range fleet.RolloutActions {
		post("/rollouts/:id/"+string(action), rule{role: action.Role()}, p.DecideRollout(action))
	}
	get("/wave-patterns", rule{role: account.Operator, live: true}, p.PatternList)
	post("/wave-patterns/schedule", operator, p.SchedulePattern)
	post("/fleet/pause", operator, p.PauseAll)
	post("/fleet/resume", admin, p.ResumeAll)
	get("/notifications", rule{role: account.Admin, live: true}, p.Notifications)
	post("/notifications/test", admin, p.TestReceiver)
	get("/config", rule{role: account.Admin, live: true}, p.ConfigStatus)
	post("/config/reload", admin, p.ReloadConfig)
	post("/account/password", viewer, p.ChangePassword)
	post("/account/tokens", viewer, p.CreateToken)
	get("/users", admin, p.UserList)
	post("/users", admin, p.AddUser)
	post("/users/:id/roles", admin, p.SetRoles)
	post("/users/:id/password", admin, p.ResetPassword)
	post("/users/:id/remove", admin, p.RemoveUser)
	for page, who := range map[string]rule{"/account": viewer, "/users/:id": admin} {
		get(page, who, p.Account)
		post(page+"/tokens/:ticket/revoke", who, p.RevokeToken(account.APIToken))
		post(page+"/sessions/:ticket/revoke", who, p.RevokeToken(account.SessionToken))
		post(page+"/sessions/revoke", who, p.EndSessions)
	}

	operations, document := api.Mount(s.echo, p.Services)
	for _, op := range operations {
		s.rules[route{op.Method, op.Path}] = rule{role: op.Role}
	}
	get(api.Prefix+"/openapi.json", anyone, func(c echo.Context) error { return c.JSON(http.StatusOK, document) })
}

package api

import (
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/rollupd/rollupd/internal/service/auth"
	"github.com/rollupd/rollupd/internal/service/cluster"
	"github.com/rollupd/rollupd/sdk/wire"
)

// StatusRoutes show the system's progress and nodes.
func StatusRoutes(service *cluster.Cluster) []Route {
	return []Route{
		{Method: http.MethodGet, Path: "/v1/status", Scope: auth.Read, Handle: func(c *gin.Context) error {
			report := service.Report(c.Request.Context(), true, principal(c).Allows).Status
			if limited(c) {
				report = withoutMachines(report)
			}
			return reply(c, http.StatusOK, report, nil)
		}},
		{Method: http.MethodDelete, Path: "/v1/nodes/:id", Scope: auth.Admin, Global: true, Handle: func(c *gin.Context) error {
			return replyEmpty(c, service.Forget(c.Request.Context(), c.Param("id")))
		}},
	}
}

// withoutMachines drops the host names, and the free text that may quote an
// address or a path. It lists what stays, so that a new member starts out hidden.
func withoutMachines(whole wire.Status) wire.Status {
	store := func(s wire.Store) wire.Store {
		if s.Up {
			return wire.Store{Kind: s.Kind, Up: true}
		}
		return wire.Store{Kind: s.Kind, Error: causeWithheld}
	}
	shown := wire.Status{
		Version: whole.Version, ZoneRules: whole.ZoneRules,
		Backlog: whole.Backlog, Unsaved: whole.Unsaved, Drained: whole.Drained, Series: whole.Series, Hot: whole.Hot,
		Stores: wire.Stores{Redis: store(whole.Stores.Redis), SQL: store(whole.Stores.SQL)}, Nodes: []wire.Node{}, Problems: []string{},
	}
	for _, n := range whole.Nodes {
		shown.Nodes = append(shown.Nodes, wire.Node{
			ID: n.ID, Version: n.Version, Roles: n.Roles, State: n.State, Working: n.Working, StartedAt: n.StartedAt, SeenAt: n.SeenAt,
			Backlog: n.Backlog, JournalEvents: n.JournalEvents, JournalBytes: n.JournalBytes,
		})
	}
	if len(whole.Problems) > 0 {
		shown.Problems = []string{"the server needs an operator; " + causeWithheld}
	}
	return shown
}

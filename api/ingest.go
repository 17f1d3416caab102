package api

import (
	"net/http"
	"strconv"

	"github.com/gin-gonic/gin"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/pipeline/ingest"
	"github.com/rollupd/rollupd/internal/service/auth"
	"github.com/rollupd/rollupd/sdk/wire"
)

var jsonType = []string{"application/json; charset=utf-8"}

// IngestRoutes take events, and stop taking them.
func IngestRoutes(service *ingest.Service) []Route {
	return []Route{
		{Method: http.MethodPost, Path: "/v1/events", Scope: auth.Ingest, Handle: func(c *gin.Context) error { return postEvents(c, service) }},
		{Method: http.MethodOptions, Path: "/v1/events", Scope: auth.Public, Handle: consentToWebhook},
		{Method: http.MethodPost, Path: "/v1/drain", Scope: auth.Admin, Global: true, Handle: func(c *gin.Context) error {
			service.SetDraining(true)
			return reply(c, http.StatusOK, wire.Drain{JournalEvents: service.Held()}, nil)
		}},
		{Method: http.MethodDelete, Path: "/v1/drain", Scope: auth.Admin, Global: true, Handle: func(c *gin.Context) error {
			service.SetDraining(false)
			return replyEmpty(c, nil)
		}},
	}
}

// consentToWebhook answers the CloudEvents webhook handshake. It needs no key, since
// it grants nothing: each delivery is checked by itself. With no Access-Control
// header in the reply, a browser's preflight still fails.
func consentToWebhook(c *gin.Context) error {
	// A sender asks at the very URL that it will post to, so a wrong one fails now.
	if _, err := waitOf(c); err != nil {
		return err
	}
	c.Header("Allow", "OPTIONS, POST")
	if origin := c.GetHeader("WebHook-Request-Origin"); origin != "" {
		c.Header("WebHook-Allowed-Origin", origin)
		c.Header("WebHook-Allowed-Rate", "*")
	}
	c.Status(http.StatusOK)
	return nil
}

// waitOf reads wait, which is a flag with one more value.
func waitOf(c *gin.Context) (ingest.Wait, error) {
	switch counted, err := flag(c, "wait"); {
	case err != nil && c.Query("wait") == "saved":
		return ingest.Saved, nil
	case err != nil:
		return ingest.NoWait, fault.Field("wait", "%.40q is not true, false or saved", c.Query("wait"))
	case counted:
		return ingest.Counted, nil
	}
	return ingest.NoWait, nil
}

func postEvents(c *gin.Context, service *ingest.Service) error {
	wait, err := waitOf(c)
	if err != nil {
		return err
	}
	body, release, err := readBody(c, ingest.MaxBodyBytes)
	if err != nil {
		return err
	}
	caller := principal(c)
	sender := ingest.Sender{Require: caller.Require, KeyID: caller.ID, RateLimit: caller.RateLimit}
	result, done, err := service.Ingest(c.Request.Context(), ingest.Request{Body: body, Header: c.Request.Header, Sender: sender, Wait: wait}, release)
	if err != nil || len(result.Rejected) > 0 {
		return reply(c, http.StatusUnprocessableEntity, result, err)
	}
	// For single events the reply is much of the work. So it is written by hand, and
	// without the headers that guard content: it is one number, and no cache keeps a POST.
	header := c.Writer.Header()
	clear(header)
	header["Content-Type"] = jsonType
	c.Status(doneOrAccepted(done))
	_, _ = c.Writer.Write(append(strconv.AppendInt([]byte(`{"accepted":`), int64(result.Accepted), 10), '}'))
	return nil
}

func doneOrAccepted(done bool) int {
	if done {
		return http.StatusOK
	}
	return http.StatusAccepted
}

package system_test

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/wire"
	"github.com/rollupd/rollupd/test/harness"
)

func TestEveryRouteRefusesWhatItWouldNotRead(t *testing.T) {
	t.Parallel()
	n := harness.Embedded(t).Start()
	n.Save(ev("s", "a", "1", "2024-03-04"))
	doc, err := openapi3.NewLoader().LoadFromData([]byte(n.Get("/openapi.yaml").Body))
	require.NoError(t, err)

	for pattern, item := range doc.Paths.Map() {
		path := regexp.MustCompile(`\{\w+\}`).ReplaceAllString(pattern, "s")
		for method, operation := range item.Operations() {
			refused := func(query, body, field, detail string) {
				t.Helper()
				reply, what := n.Request(method, path+query, body), method+" "+pattern+query+" "+body
				if assert.Equal(t, http.StatusBadRequest, reply.Status, what) {
					problem := reply.Problem(http.StatusBadRequest)
					assert.Equal(t, field, problem.Field, what)
					assert.Contains(t, problem.Detail, detail, what)
				}
			}
			if operation.RequestBody == nil {
				refused("", `{"dryRun": true}`, "", "takes no body")
				refused("", `dryRun=true`, "", "takes no body")
			} else if path != "/v1/events" && operation.RequestBody.Value.Content.Get("application/json") != nil {
				refused("", `{"unheardOf": true}`, "unheardOf", "no such member")
				for member := range operation.RequestBody.Value.Content.Get("application/json").Schema.Value.Properties {
					refused("", `{"`+strings.ToUpper(member)+`": null}`, strings.ToUpper(member), "no such member")
				}
			}
			if path == "/" {
				continue // its query is the page's view
			}
			refused("?dryRun=true", "", "dryRun", "no such parameter")
			refused("?dryRun", "", "dryRun", "no such parameter")
			refused("?a=1;b=2", "", "", "cannot be read")
			refused("?a=%zz", "", "", "cannot be read")
			for _, parameter := range operation.Parameters {
				name, types := parameter.Value.Name, parameter.Value.Schema.Value.Type
				if parameter.Value.In != "query" {
					continue
				}
				refused("?"+strings.ToUpper(name)+"=1", "", strings.ToUpper(name), name)
				if !slices.Contains([]string{"cursor", "search"}, name) {
					refused("?"+name+"=", "", name, "is empty")
				}
				if !types.Is("array") {
					refused("?"+name+"=1&"+name+"=0", "", name, "given 2 times")
				}
				if types.Is("boolean") {
					refused("?"+name+"=no", "", name, "true or false")
				}
			}
		}
	}
	for _, narrowing := range []string{"from=2025-01", "to=2023-01", "filter=region:eu"} {
		assert.Equal(t, "messageId", n.Get("/v1/series/s/events?messageId=a&"+narrowing).Problem(http.StatusBadRequest).Field)
	}
	assert.Equal(t, "1", n.Total("s").Sum, "no refused call did its work")
	n.Get("/readyz").Expect(http.StatusOK)
}

func TestHarmlessSpellingsOfARequestPass(t *testing.T) {
	t.Parallel()
	n := harness.Embedded(t).Start()
	for _, query := range []string{"?wait", "?wait=True", "?wait=1&"} {
		n.Request(http.MethodPost, "/v1/events"+query, `{"messageId": "a", "signCode": "s", "value": 1}`).Expect(http.StatusOK)
	}
	var list wire.SeriesList
	n.Get("/v1/series?search=&cursor=").Expect(http.StatusOK).Into(&list)
	assert.Len(t, list.Series, 1)
	n.Get("/v1/series/s/events?messageId=a&messageId=b").Expect(http.StatusOK)
	n.Get("/?series=s&tab=events&id=&filter=a&filter=b&note=100%").Expect(http.StatusOK)
	n.Request(http.MethodHead, "/?series=s", "").Expect(http.StatusOK)
	n.Get("/v1/nowhere?a=1").Problem(http.StatusNotFound)
	n.Request(http.MethodDelete, "/v1/series/s?", "{}").Expect(http.StatusNoContent)
}

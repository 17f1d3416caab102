package api

import (
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/internal/service/auth"
	"github.com/rollupd/rollupd/sdk/wire"
)

func loadDescription(t *testing.T) *openapi3.T {
	t.Helper()
	doc, err := openapi3.NewLoader().LoadFromData(openAPI)
	require.NoError(t, err)
	require.NoError(t, doc.Validate(t.Context()))
	return doc
}

// source is a file of this package, and the routes that it declares.
type source struct {
	name, text string
	routes     []Route
}

// readSources finds the routes in the source, so that a new area cannot be left out of a test.
func readSources(t *testing.T) (sources []source) {
	t.Helper()
	route := regexp.MustCompile(`Method: http\.Method(\w+), Path: "([^"]+)", Scope: auth\.(\w+)|publicGet\("([^"]+)"`)
	files, err := filepath.Glob("*.go")
	require.NoError(t, err)
	for _, file := range slices.DeleteFunc(files, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		s := source{name: file, text: string(text)}
		for _, m := range route.FindAllStringSubmatch(s.text, -1) {
			if m[4] != "" {
				m = []string{"", "Get", m[4], "Public"}
			}
			s.routes = append(s.routes, Route{Method: strings.ToUpper(m[1]), Path: m[2], Scope: auth.Scope(strings.ToLower(m[3]))})
		}
		if len(s.routes) > 0 {
			sources = append(sources, s)
		}
	}
	return sources
}

// A parameter that is described and not read would be passed over in silence.
func TestHandlersReadTheParametersAndBodiesThatAreDescribed(t *testing.T) {
	reading := regexp.MustCompile(`Query(Array)?\("(\w+)"|flag\(c, "(\w+)"`)
	for _, s := range readSources(t) {
		read, taken, bodies := map[string]bool{}, map[string]bool{}, 0
		for _, m := range reading.FindAllStringSubmatch(strings.ReplaceAll(s.text, "exportFormat(c)", `Query("format"`), -1) {
			read[m[2]+m[3]] = m[1] == "Array"
		}
		for _, route := range s.routes {
			op := described().operation(route.Method, route.Path)
			for _, p := range op.Parameters {
				if route.Path != "/" {
					taken[p.Name] = p.Schema.Type == "array"
				}
			}
			if op.RequestBody != nil {
				bodies++
			}
		}
		assert.Equal(t, taken, read, "the parameters of %s, and whether each is a list", s.name)
		assert.Equal(t, bodies, strings.Count(s.text, "readJSON(")+strings.Count(s.text, "readBody("), "the bodies of %s", s.name)
	}
}

func TestEveryRouteIsDescribedWithItsScope(t *testing.T) {
	var served, described []string
	for _, s := range readSources(t) {
		for _, route := range s.routes {
			served = append(served, route.Method+" "+pathParameter.ReplaceAllString(route.Path, "{$1}")+" "+string(route.Scope))
		}
	}
	scope := regexp.MustCompile("Needs the `(\\w+)` scope")
	for path, item := range loadDescription(t).Paths.Map() {
		for method, operation := range item.Operations() {
			needs := "public"
			if m := scope.FindStringSubmatch(operation.Description); m != nil {
				needs = m[1]
			}
			described = append(described, method+" "+path+" "+needs)
		}
	}
	assert.ElementsMatch(t, served, described)
}

func TestSchemasHaveTheMembersOfTheWireTypes(t *testing.T) {
	schemas := loadDescription(t).Components.Schemas
	var check func(reflect.Type)
	check = func(goType reflect.Type) {
		for goType.Kind() == reflect.Pointer || goType.Kind() == reflect.Slice {
			goType = goType.Elem()
		}
		if goType.Kind() != reflect.Struct || goType.PkgPath() == "time" {
			return
		}
		require.Contains(t, schemas, goType.Name())
		var members, properties []string
		for _, field := range reflect.VisibleFields(goType) {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
				members = append(members, name)
				check(field.Type)
			}
		}
		schema := schemas[goType.Name()]
		for _, part := range append(schema.Value.AllOf, schema) {
			properties = slices.AppendSeq(properties, maps.Keys(part.Value.Properties))
		}
		assert.ElementsMatch(t, members, properties, goType.Name())
	}
	for _, body := range []any{
		wire.Problem{}, wire.IngestReply{}, wire.SeriesPatch{}, wire.SeriesList{}, wire.PreviewRequest{}, wire.Preview{},
		wire.PluginList{}, wire.Rollups{}, wire.EventList{}, wire.RejectList{}, wire.RetryRequest{}, wire.RetryReply{},
		wire.VoidRequest{}, wire.VoidReply{}, wire.StatementRequest{}, wire.StatementList{}, wire.ReconcileRequest{},
		wire.ReconciliationList{}, wire.AlertList{}, wire.WebhookList{}, wire.DeliveryList{}, wire.Notification{},
		wire.AlertNotice{}, wire.KeyList{}, wire.KeyPatch{}, wire.Status{}, wire.Drain{},
	} {
		check(reflect.TypeOf(body))
	}
}

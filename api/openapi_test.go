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

	"github.com/rollupd/rollupd/sdk/wire"
)

func loadDescription(t *testing.T) *openapi3.T {
	t.Helper()
	doc, err := openapi3.NewLoader().LoadFromData(openAPI)
	require.NoError(t, err)
	require.NoError(t, doc.Validate(t.Context()))
	return doc
}

// Routes are read from the source, so that a new area cannot be left out of this test.
func TestEveryRouteIsDescribedWithItsScope(t *testing.T) {
	route := regexp.MustCompile(`Method: http\.Method(\w+), Path: "([^"]+)", Scope: auth\.(\w+)|publicGet\("([^"]+)"`)
	parameter := regexp.MustCompile(`[:*](\w+)`)
	files, err := filepath.Glob("*.go")
	require.NoError(t, err)
	var served, described []string
	for _, file := range slices.DeleteFunc(files, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
		source, err := os.ReadFile(file)
		require.NoError(t, err)
		for _, m := range route.FindAllStringSubmatch(string(source), -1) {
			if m[4] != "" {
				m = []string{"", "Get", m[4], "Public"}
			}
			served = append(served, strings.ToUpper(m[1])+" "+parameter.ReplaceAllString(m[2], "{$1}")+" "+strings.ToLower(m[3]))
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

package api

import (
	"net/http"
	"path"
	"regexp"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

// operation is what openapi.yaml says that a route takes. Requests are checked
// against it, so the description and the server cannot drift apart.
type operation struct {
	Parameters  []parameter
	RequestBody *struct{} `yaml:"requestBody"`
}

type parameter struct {
	Ref             string `yaml:"$ref"`
	Name, In        string
	AllowEmptyValue bool `yaml:"allowEmptyValue"`
	Schema          struct {
		Type string
		Enum []string
	}
}

type description struct {
	Paths      map[string]struct{ Get, Put, Post, Patch, Delete, Options operation }
	Components struct{ Parameters map[string]parameter }
}

var described = sync.OnceValue(func() (d description) {
	if err := yaml.Unmarshal(openAPI, &d); err != nil {
		panic("api: openapi.yaml: " + err.Error())
	}
	return d
})

var pathParameter = regexp.MustCompile(`[:*](\w+)`)

// operation describes a route, with only the parameters of its query. A route
// that is not described takes nothing.
func (d description) operation(method, pattern string) operation {
	item := d.Paths[pathParameter.ReplaceAllString(pattern, "{$1}")]
	whole := map[string]operation{
		http.MethodGet: item.Get, http.MethodHead: item.Get, http.MethodPut: item.Put, http.MethodPost: item.Post,
		http.MethodPatch: item.Patch, http.MethodDelete: item.Delete, http.MethodOptions: item.Options,
	}[method]
	op := operation{RequestBody: whole.RequestBody}
	for _, p := range whole.Parameters {
		if p.Ref != "" {
			p = d.Components.Parameters[path.Base(p.Ref)]
		}
		if p.In == "query" {
			op.Parameters = append(op.Parameters, p)
		}
	}
	return op
}

// parameterNames lists the parameters for a message.
func (op operation) parameterNames() string {
	if len(op.Parameters) == 0 {
		return "none"
	}
	names := make([]string, len(op.Parameters))
	for i, p := range op.Parameters {
		names[i] = p.Name
	}
	return strings.Join(names, ", ")
}

package api

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/gin-gonic/gin"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/core/export"
)

// strict refuses a request with anything that handle would not read. Passing over
// a misspelt filter or a dryRun would do more than the caller asked for.
func (op operation) strict(handle func(*gin.Context) error) func(*gin.Context) error {
	return func(c *gin.Context) error {
		if err := op.checkQuery(c.Request.URL.RawQuery); err != nil {
			return err
		}
		// Some clients send {} with every call, and that asks for nothing.
		if op.RequestBody == nil && c.Request.ContentLength != 0 && readJSON(c, &struct{}{}) != nil {
			return fault.New(fault.Invalid, "this call takes no body, and nothing was done; send it without one")
		}
		return handle(c)
	}
}

func (op operation) checkQuery(query string) error {
	// In OpenAPI, an object stands for parameters of any name.
	if query == "" || slices.ContainsFunc(op.Parameters, func(p parameter) bool { return p.Schema.Type == "object" }) {
		return nil
	}
	given, err := url.ParseQuery(query)
	if err != nil {
		return fault.New(fault.Invalid, "the query string cannot be read (%w); percent-encode its values", err)
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		at := slices.IndexFunc(op.Parameters, func(p parameter) bool { return p.Name == name })
		if at < 0 {
			return fault.Field(fmt.Sprintf("%.60s", name), "this call has no such parameter; it takes %s", op.parameterNames())
		}
		p, values := op.Parameters[at], given[name]
		isFlag := p.Schema.Type == "boolean" || slices.Contains(p.Schema.Enum, "true")
		bareFlag := isFlag && slices.Contains(strings.Split(query, "&"), name)
		switch {
		case len(values) > 1 && p.Schema.Type != "array":
			return fault.Field(name, "is given %d times; give it once", len(values))
		case slices.Contains(values, "") && !p.AllowEmptyValue && !bareFlag:
			return fault.Field(name, "is empty; give it a value, or leave it out")
		}
	}
	return nil
}

// flag reads a parameter that is true or false. A bare name is true.
func flag(c *gin.Context, name string) (bool, error) {
	if c.Request.URL.RawQuery == "" {
		return false, nil
	}
	text, given := c.GetQuery(name)
	value, err := strconv.ParseBool(cmp.Or(text, "true"))
	if err != nil {
		return false, fault.Field(name, "%.40q is not true or false", text)
	}
	return given && value, nil
}

// exportFormat returns "csv" or "ndjson", and "" for JSON.
func exportFormat(c *gin.Context) (string, error) {
	switch format := c.Query("format"); format {
	case "", "json":
		return "", nil
	case "csv", "ndjson":
		c.Header("Content-Type", export.ContentType(format))
		return format, nil
	default:
		return "", fault.Field("format", "%.40q is not json, csv or ndjson", format)
	}
}

package api

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/gin-gonic/gin"

	"github.com/rollupd/rollupd/internal/export"
	"github.com/rollupd/rollupd/internal/fault"
)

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

// onlyParameters refuses any other parameter. A misspelt filter or range would
// otherwise give a wider total than the caller asked for.
func onlyParameters(c *gin.Context, known ...string) error {
	given, err := url.ParseQuery(c.Request.URL.RawQuery)
	if err != nil {
		return fault.New(fault.Invalid, "the query string cannot be read (%w); percent-encode its values", err)
	}
	for name := range given {
		if !slices.Contains(known, name) {
			return fault.New(fault.Invalid, "%.60q is not a parameter of this call, which takes %s", name, strings.Join(known, ", "))
		}
	}
	return nil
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

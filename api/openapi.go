package api

import (
	_ "embed" // for the description
	"net/http"

	"github.com/gin-gonic/gin"
)

//go:embed openapi.yaml
var openAPI []byte

// OpenAPIRoutes serves the description of the API, to anyone.
func OpenAPIRoutes() []Route {
	return publicGet("/openapi.yaml", func(c *gin.Context) error {
		c.Data(http.StatusOK, "application/yaml; charset=utf-8", openAPI)
		return nil
	})
}

package api

import (
	"net/http"

	"github.com/gin-gonic/gin"
)

// reply sends body as JSON, unless the call that made it failed with err.
func reply(c *gin.Context, status int, body any, err error) error {
	if err == nil {
		c.JSON(status, body)
	}
	return err
}

// replyEmpty sends 204, unless there is an error.
func replyEmpty(c *gin.Context, err error) error {
	if err == nil {
		c.Status(http.StatusNoContent)
	}
	return err
}

package api

import (
	"io"
	"net/http"
	"strconv"

	"github.com/gin-gonic/gin"

	"github.com/rollupd/rollupd/internal/service/auth"
	"github.com/rollupd/rollupd/internal/service/backup"
)

// BackupRoutes serves a copy of the embedded store.
func BackupRoutes(backups *backup.Service) []Route {
	return []Route{{Method: http.MethodGet, Path: "/v1/backup", Scope: auth.Admin, Global: true, Handle: func(c *gin.Context) error {
		return backups.Take(c.Request.Context(), func(file io.Reader, size int64) error {
			c.Header("Content-Type", "application/vnd.sqlite3")
			c.Header("Content-Disposition", `attachment; filename="rollupd.db"`)
			c.Header("Content-Length", strconv.FormatInt(size, 10))
			_, err := io.Copy(c.Writer, file)
			return err
		})
	}}}
}

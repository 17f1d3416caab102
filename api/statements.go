package api

import (
	"mime"
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/core/export"
	"github.com/rollupd/rollupd/internal/service/auth"
	"github.com/rollupd/rollupd/internal/service/statement"
	"github.com/rollupd/rollupd/sdk/wire"
)

// StatementRoutes issues and reads statements.
func StatementRoutes(statements *statement.Service) []Route {
	h := statementHandlers{statements}
	return []Route{
		{Method: http.MethodPost, Path: "/v1/series/:signCode/statements", Scope: auth.Admin, Large: true, Handle: h.issue},
		{Method: http.MethodGet, Path: "/v1/series/:signCode/statements", Scope: auth.Read, Handle: h.list},
		{Method: http.MethodGet, Path: "/v1/series/:signCode/statements/:id", Scope: auth.Read, Large: true, Handle: h.get},
	}
}

type statementHandlers struct{ statements *statement.Service }

func (h statementHandlers) issue(c *gin.Context) error {
	var request wire.StatementRequest
	if err := readJSON(c, &request); err != nil {
		return err
	}
	issued, created, err := h.statements.Issue(c.Request.Context(), signCode(c), request)
	if err != nil {
		return err
	}
	if created {
		c.Status(http.StatusCreated)
	}
	return sendStatement(c, issued)
}

func sendStatement(c *gin.Context, issued *statement.Statement) error {
	c.Header("Content-Type", "application/json; charset=utf-8")
	return issued.WriteJSON(c.Writer)
}

func (h statementHandlers) list(c *gin.Context) error {
	heads, err := h.statements.List(c.Request.Context(), signCode(c))
	return reply(c, http.StatusOK, wire.StatementList{Statements: heads}, err)
}

func (h statementHandlers) get(c *gin.Context) error {
	format := c.DefaultQuery("format", "json")
	if format != "json" && format != "csv" {
		return fault.Field("format", "%.40q is not a format of statements; use json or csv", format)
	}
	issued, err := h.statements.Get(c.Request.Context(), signCode(c), c.Param("id"))
	if err != nil {
		return err
	}
	if format == "json" {
		return sendStatement(c, issued)
	}
	c.Header("Content-Type", export.ContentType(format))
	c.Header("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": "statement-" + issued.Head.ID + ".csv"}))
	return export.Statement(c.Writer, issued.Head, issued.Fields, issued.Lines.All(), issued.Adjustments.All())
}

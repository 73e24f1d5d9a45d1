package server

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/topology"

	"github.com/gadwall-db/gadwall/internal/redact"
)

// Codes of the server's errors.
const (
	CodeUnauthorized   = 13
	codeLoginFailed    = 18
	codeCursorNotFound = 43
	codePlanKilled     = 175
	codeCursorKilled   = 237

	codeSnapshotTooOld      = 239
	codeSnapshotUnavailable = 246
	codeStaleChunkHistory   = 250
	codeMigrationConflict   = 272
)

// ErrRefused marks a request that the server understood and would not carry out.
var ErrRefused = errors.New("refused")

// errSnapshotLost marks a read that the server can no longer serve as of its start.
var errSnapshotLost = errors.New("snapshot lost")

// HasCode reports whether err is the server's, with that code.
func HasCode(err error, code int) bool {
	var failure mongo.ServerError
	return errors.As(err, &failure) && failure.HasErrorCode(code)
}

// isLoginFailure looks at the text too, since a handshake's error hides its code.
func isLoginFailure(err error) bool {
	return HasCode(err, codeLoginFailed) || strings.Contains(err.Error(), "AuthenticationFailed")
}

// Explain returns an error of the driver in plain words, without passwords.
func (c *Client) Explain(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	hosts := strings.Join(c.hosts, ", ")
	var selection topology.ServerSelectionError
	var command mongo.CommandError
	message := err.Error()
	if errors.As(err, &command) {
		message = command.Message
	}
	switch {
	case errors.As(err, &selection):
		message = fmt.Sprintf("cannot reach MongoDB at %s (%s). Check the address, and that the server is running", hosts, whyUnreachable(selection))
	case isLoginFailure(err):
		message = fmt.Sprintf("MongoDB at %s refused the login. Check the username, the password and the authSource", hosts)
	case HasCode(err, CodeUnauthorized):
		err = errors.Join(ErrRefused, err)
		message, _, _ = strings.Cut(message, " to execute command")
		message = fmt.Sprintf("MongoDB at %s refused access (%s). Give the username and password of a user with that right", hosts, message)
	case HasCode(err, codeCursorNotFound), HasCode(err, codeCursorKilled), HasCode(err, codePlanKilled):
		message = fmt.Sprintf("the server closed the cursor before the last document (%s). Run the statement again", message)
	case HasCode(err, codeSnapshotTooOld), HasCode(err, codeSnapshotUnavailable), HasCode(err, codeStaleChunkHistory), HasCode(err, codeMigrationConflict):
		err = errors.Join(errSnapshotLost, err)
		message = "the read outlasted the server's snapshot: " + message
	case mongo.IsNetworkError(err):
		message = fmt.Sprintf("lost the connection to MongoDB at %s (%s). Check the server and the network", hosts, message)
	case errors.Is(err, mongo.ErrClientDisconnected):
		message = "the connection was closed while in use"
	case command.Code != 0:
		err = errors.Join(ErrRefused, err)
		message = "the server refused the request: " + message
	}
	return redact.Error(err, redact.Known(message, c.secrets))
}

func whyUnreachable(selection topology.ServerSelectionError) string {
	for _, member := range selection.Desc.Servers {
		if member.LastError != nil {
			return member.LastError.Error()
		}
	}
	return "no server that suits the replica set name and read preference has answered"
}

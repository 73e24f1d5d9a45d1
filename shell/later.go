package shell

import (
	"context"
	"errors"

	"github.com/urfave/cli/v2"
)

func completionCommand() *cli.Command { return &cli.Command{Name: "completion", Hidden: true} }

func (s *session) interact(ctx context.Context) error { return s.runScript(ctx, "", s.stdin) }

func (s *session) command(context.Context, string) error { return errors.New("unknown dot command") }

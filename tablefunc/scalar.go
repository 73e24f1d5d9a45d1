package tablefunc

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/duckdb/duckdb-go/v2/mapping"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/redact"
	"github.com/gadwall-db/gadwall/tablefunc/internal/capi"
	"github.com/gadwall-db/gadwall/tablefunc/internal/vault"
)

// A Scalar is a scalar function. It has only positional parameters, all required, to
// whose types DuckDB casts. One without a type takes any value as it is.
type Scalar struct {
	Spec
	Returns Type
	// Pure says that the result follows from the arguments alone. Any other function may have
	// effects, and so runs once for each row.
	Pure bool
	// Call writes a result for each row of in, whose columns are the arguments.
	// They may be NULL.
	Call func(ctx context.Context, in *Batch, out *Vector) error
}

func (s *Scalar) check() error {
	err := checkType(s.Returns)
	for _, p := range s.Params {
		if p.Type != nil {
			err = errors.Join(err, checkType(p.Type))
		}
	}
	if len(s.Named) > 0 {
		err = errors.New("a scalar function has no named parameters")
	}
	if err != nil {
		return fmt.Errorf("function %s: %w", s.Name, err)
	}
	return s.checkSpec(s.Call != nil)
}

func (s *Scalar) register(db *database, conn mapping.Connection) error {
	remember(db, s)
	declared := &capi.Scalar{Name: s.Name, Pure: s.Pure, Call: func(caller capi.Caller, in mapping.DataChunk, out mapping.Vector) (err error) {
		c := site{db: db, spec: &s.Spec, caller: caller}.begin()
		defer c.end()
		if !s.Pure && c.statement.scanning.Load() { // until then it is an argument, such as getenv(...)
			c.statement.irreversible.Store(true)
		}
		read(in, s.arguments(in), nil, func(args *Batch) {
			err = c.run(func() error { return s.call(c, args, out) })
		})
		return err
	}}
	types := each.Map(s.Params, func(p Param) mapping.LogicalType {
		if p.Type == nil {
			return mapping.CreateLogicalType(mapping.TypeAny)
		}
		return logicalType(p.Type)
	})
	return declared.Register(conn, capi.Columns{Types: types}, logicalType(s.Returns))
}

// arguments returns the columns of a call's chunk.
func (s *Scalar) arguments(in mapping.DataChunk) (columns []Column) {
	for i, p := range s.Params {
		if p.Type == nil {
			logical := mapping.VectorGetColumnType(mapping.DataChunkGetVector(in, mapping.IdxT(i)))
			p.Type = typeOf(logical)
			mapping.DestroyLogicalType(&logical)
		}
		columns = append(columns, Column{p.Name, p.Type})
	}
	return columns
}

func (s *Scalar) call(c *call, args *Batch, out mapping.Vector) error {
	if err := c.checkAccess(); err != nil {
		return err
	}
	result := newVector(s.Name, s.Returns)
	_, err := write([]*Vector{result}, func(int) mapping.Vector { return out }, args.Len(), func() (int, error) {
		return args.Len(), s.Call(c.ctx, args, result)
	})
	if err != nil {
		c.secrets = s.secretsIn(args)
	}
	return err
}

func (s *Scalar) secretsIn(args *Batch) (secrets []string) {
	for i, p := range s.Params {
		for row := range args.Len() {
			if p.Type != Varchar || args.Column(i).IsNull(row) {
				continue
			}
			text := args.Column(i).Text(row)
			if secrets = append(secrets, redact.Secrets(text)...); p.Secret {
				secrets = append(secrets, text)
			}
		}
	}
	return secrets
}

func vaultFunctions(v *vault.Vault) []Function {
	return []Function{
		textFunction(vault.WithdrawFunction, v.Withdraw),
		textFunction(vault.DepositFunction, func(text string) (string, error) { return v.Deposit(text), nil }),
	}
}

func textFunction(name string, apply func(string) (string, error)) *Scalar {
	return &Scalar{
		Spec:    Spec{Name: name, Params: []Param{{Name: "text", Type: Varchar}}},
		Returns: Varchar,
		Call: func(_ context.Context, in *Batch, out *Vector) error {
			for row := range in.Len() {
				if in.Column(0).IsNull(row) {
					continue
				}
				text, err := apply(in.Column(0).Text(row))
				if err = cmp.Or(err, out.SetString(row, text)); err != nil {
					return err
				}
			}
			return nil
		},
	}
}

package rdbms

import (
	"errors"
	"fmt"
)

// WALLevelError is that of a PostgreSQL server whose log has too little to tell changes by.
func WALLevelError(level string) error {
	return fmt.Errorf("the server's wal_level is %s, and its changes need logical: run ALTER SYSTEM SET wal_level = logical there, and restart it", level)
}

// SQLState returns the code of a PostgreSQL server's error, or "".
func SQLState(err error) string {
	var server interface{ SQLState() string }
	if errors.As(err, &server) {
		return server.SQLState()
	}
	return ""
}

var slotCures = map[string]string{
	"42501": "the login needs ALTER ROLE ... REPLICATION, or on Amazon RDS the role rds_replication",
	"53400": "drop a slot that pg_replication_slots shows to be unused, or raise max_replication_slots",
	"58P01": "the server needs the plugin test_decoding, which some systems pack as postgresql-contrib",
}

// SlotError adds the cure to an error of PostgreSQL's functions for replication slots.
func SlotError(err error) error {
	if cure, known := slotCures[SQLState(err)]; known {
		return fmt.Errorf("%w; %s", err, cure)
	}
	return err
}

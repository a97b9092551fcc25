// Package ddl plans the statements that change or show definitions: tables, views, engines,
// jobs and users. It knows of a session only what plan.Session offers.
package ddl

import (
	"tocsin/engine/catalog"
	"tocsin/sqlfront/plan"
)

// Statements lists this package's statements, each with the least role that may run it.
var Statements = []plan.Entry{
	plan.For(catalog.AdminRole, planAlterTable),
	plan.For(catalog.AdminRole, planCreateIndex),
	plan.For(catalog.AdminRole, planTruncate),
	plan.For(catalog.AdminRole, planDrop),
	plan.For(catalog.AdminRole, planCreateEngine),
	plan.For(catalog.AdminRole, planResetEngine),
	plan.For(catalog.ReaderRole, planShowEngines),
	plan.For(catalog.ReaderRole, planShowCreateEngine),
	plan.For(catalog.OperatorRole, planDropOwn), // an admin, unless it drops mutes
	plan.For(catalog.OperatorRole, planAcknowledge),
	plan.For(catalog.OperatorRole, planMuteAlarm),
	plan.For(catalog.OperatorRole, planCreateMute),
	plan.For(catalog.AdminRole, planCreateRoute),
	plan.For(catalog.AdminRole, planBackup),
	plan.For(catalog.AdminRole, planAlterCluster),
	plan.For(catalog.AdminRole, planCreateJob),
	plan.For(catalog.AdminRole, planTestSink),
	plan.For(catalog.AdminRole, planCreateTable),
	plan.For(catalog.AdminRole, planCreateUser),
	plan.For(catalog.ReaderRole, planAlterUser), // an admin, unless it is their own password
	plan.For(catalog.AdminRole, planDropUser),
	plan.For(catalog.AdminRole, planCreateToken),
	plan.For(catalog.AdminRole, planDropToken),
	plan.For(catalog.AdminRole, planCreateView),
	plan.For(catalog.AdminRole, planCreateTableAs),
	plan.For(catalog.AdminRole, planRename),
	plan.For(catalog.AdminRole, planComment),
	plan.For(catalog.AdminRole, planShowDefinitions),
	plan.For(catalog.AdminRole, planCreateSequence),
	plan.For(catalog.AdminRole, planAlterSequence),
}

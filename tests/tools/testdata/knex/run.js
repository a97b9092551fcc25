// node run.js KNEX URL latest|rollback
const [library, connection, command] = process.argv.slice(2);

const migrations = {
  tables: {
    async up(knex) {
      await knex.schema.createTable('sensors', (t) => {
        t.increments();
        t.string('name').notNullable().unique();
        t.text('note').comment('to be dropped');
      });
      await knex.schema.createTable('readings', (t) => {
        t.timestamp('ts').notNullable().index();
        t.integer('sensor');
        t.decimal('celsius', null);
      });
      await knex('sensors').insert({ name: 'boiler' });
    },
    async down(knex) {
      await knex.schema.alterTable('readings', (t) => t.dropIndex('ts'));
      await knex.schema.dropTable('readings').dropTable('sensors');
    },
  },
  engine: {
    up: (knex) => knex.raw('CREATE ANOMALY ENGINE hot ON readings INTO alerts TIME ts KEY (sensor) METRICS (celsius > 40)'),
    down: (knex) => knex.schema.raw('DROP ENGINE hot').dropTable('alerts'),
  },
  columns: {
    async up(knex) {
      await knex.schema.alterTable('sensors', (t) => {
        t.renameColumn('name', 'label');
        t.dropColumn('note');
        t.integer('high').defaultTo(50).checkPositive();
      });
      await knex('sensors').update({ high: 40 });
      await knex.schema.alterTable('sensors', (t) => t.dropNullable('high'));
    },
    down: (knex) => knex.schema.alterTable('sensors', (t) => {
      t.dropColumn('high');
      t.text('note');
      t.renameColumn('label', 'name');
    }),
  },
};

const migrationSource = {
  getMigrations: async () => Object.keys(migrations),
  getMigrationName: (name) => name,
  getMigration: async (name) => migrations[name],
};
const knex = require(library)({ client: 'pg', connection, migrations: { migrationSource } });
knex.migrate[command]().finally(() => knex.destroy());

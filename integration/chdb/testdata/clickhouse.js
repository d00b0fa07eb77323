// Runs ClickHouse in the current folder, with its config.xml. Each line of input is
// a query as a JSON string, and each line of output is its result or its error.
const readline = require("node:readline");
const { Session } = require("chdb");

const session = new Session("data", { connectionArgs: ["--config-file=config.xml"] });

function run(sql) {
	try {
		return { result: session.query(sql, "TSV") };
	} catch (error) {
		return { error: error.message };
	}
}

readline
	.createInterface({ input: process.stdin })
	.on("line", (line) => console.log(JSON.stringify(run(JSON.parse(line)))))
	.on("close", () => session.close());

"""The JVMTI agent."""

import os

import support
from support import BUILD, PROGRAMS, Case


class JavaAgent(Case):
    method = "perf"

    def test_the_hot_method_has_its_name_and_its_line(self):
        support.require("javac", "java")
        agent = BUILD / "lib" / "opagent" / "libhotwait_jvmti.so"
        if not agent.exists():
            self.skipTest("there was no JDK when the build was set up")
        source = PROGRAMS / "AgentHot.java"
        self.run_command("javac", "-d", ".", source)
        self.record("java", f"-agentpath:{agent}", "-XX:+PreserveFramePointer",
                    "-XX:CompileCommand=dontinline,AgentHot::crunch", "AgentHot",
                    env={**os.environ, "JITDUMPDIR": str(self.dir)})
        self.assertEqual(self.json("report")["rows"][0]["symbol"], "AgentHot.crunch")
        top = self.json("annotate", "--source-dir", PROGRAMS)["lines"][0]
        self.assertEqual(top["file"], "AgentHot.java")
        self.assertIn("// hot", top["text"])

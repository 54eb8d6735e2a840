def solve(task, tools):
    return tools.llm(task.question)

from routing import route


def solve(task, tools):
    return route(task.body, task.customer["plan"], tools.llm)

"""LangGraph: a graph in which the Writer follows the Planner, and sees all its messages."""

from langchain_core.messages import SystemMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

model = ChatOpenAI(model="gpt-4.1", streaming=True)


@tool
def weather(city: str) -> str:
    """Gives the weather in a city."""
    return f"12 degrees in {city}"


def planner(state: MessagesState):
    prompt = SystemMessage("You are Planner. Look up the weather.")
    return {"messages": [model.bind_tools([weather]).invoke([prompt, *state["messages"]])]}


def writer(state: MessagesState):
    prompt = SystemMessage("You are Writer. Report the weather in one line.")
    return {"messages": [model.invoke([prompt, *state["messages"]])]}


graph = StateGraph(MessagesState).add_node(planner).add_node(writer).add_node("tools", ToolNode([weather]))
graph.add_edge(START, "planner").add_edge("tools", "planner").add_edge("writer", END)
graph.add_conditional_edges("planner", tools_condition, {"tools": "tools", END: "writer"})
print(graph.compile().invoke({"messages": [("user", "What is the weather in Oslo?")]})["messages"][-1].text)

"""Clean calls to everyday tools, each in a different field. They are model-written."""

# ruff: noqa: E501

from steplens.schemas.session import Interaction, Session, Tool

_JSON_TYPES = {str: "string", int: "number", float: "number", bool: "boolean", list: "array", dict: "object"}

# The request, the tool, its description, the arguments and the result.
CALLS = [
    ("Do I need an umbrella in Porto today?", "get_forecast", "Get the weather forecast for a city.", {"city": "Porto"}, "Light drizzle through the afternoon, 16 degrees, with a breeze from the west."),
    ("Where is my package? The order is A-88231.", "track_order", "Look up the delivery status of an order.", {"order_id": "A-88231"}, '{"status": "in transit", "carrier": "DHL", "eta": "Thursday", "last_scan": "Leipzig hub"}'),
    ("How is Apple doing on the market?", "get_stock_price", "Get the latest price of a share.", {"ticker": "AAPL"}, '{"price": 227.4, "currency": "USD", "change_percent": -0.8, "volume": 51200300}'),
    ("What can I cook with aubergine and feta?", "find_recipes", "Find recipes that use the given ingredients.", {"ingredients": ["aubergine", "feta"]}, '[{"title": "Baked eggplant with tomato and cheese", "minutes": 40}, {"title": "Greek moussaka", "minutes": 90}]'),
    ("Am I free on Friday afternoon?", "list_events", "List the user's calendar events for a day.", {"day": "Friday"}, '[{"title": "Dentist", "start": "14:00", "end": "15:00"}, {"title": "Budget review", "start": "16:00", "end": "17:00"}]'),
    ("How much is 250 euros in yen?", "convert_currency", "Convert an amount between currencies.", {"amount": 250, "source": "EUR", "target": "JPY"}, '{"converted": 40712.5, "rate": 162.85, "provider": "central bank"}'),
    ("Let dana@corp.example know that I will be late.", "send_email", "Send an e-mail.", {"to": "dana@corp.example", "subject": "Running late", "body": "I am delayed, sorry."}, "Message queued for delivery and a copy was stored in your outbox."),
    ("I need to get from Boston to Denver on March 3rd.", "search_flights", "Search for flights between two airports.", {"origin": "BOS", "destination": "DEN", "date": "2027-03-03"}, '[{"airline": "United", "departs": "07:10", "arrives": "10:05", "fare": 219, "stops": 0}]'),
    ("Why does the build fail?", "run_command", "Run a shell command.", {"command": "make test"}, "src/parser.c:41: undefined reference to `yylex'\ncollect2: ld returned 1 exit status"),
    ("Who were our best customers last quarter?", "run_sql", "Run a read-only SQL query.", {"query": "SELECT name, sum(total) FROM sales GROUP BY 1 ORDER BY 2 DESC"}, "Northwind Traders | 91200\nGlobex | 77450\nInitech | 60010\nUmbrella Holdings | 41200"),
    ("It's too dark in the kitchen.", "set_light", "Turn a room's lights on or off and set their brightness.", {"room": "kitchen", "brightness": 80}, '{"ok": true}'),
    ("Put on something by Nina Simone.", "play_music", "Play songs by an artist.", {"artist": "Nina Simone"}, "Now playing Feeling Good on the living room speaker"),
    ("How much money do I have left?", "get_balance", "Get the balance of the user's bank account.", {}, '{"checking": 1204.11, "savings": 8800.0, "currency": "USD", "pending": 45.5}'),
    ("Can I take ibuprofen with warfarin?", "check_interactions", "Check a list of drugs for interactions.", {"drugs": ["ibuprofen", "warfarin"]}, "Major: the combination raises the risk of gastrointestinal bleeding. Avoid it or ask a doctor."),
    ("I'm hungry. Any sushi near Union Square?", "find_restaurants", "Find restaurants near a place.", {"location": "Union Square", "cuisine": "Japanese"}, '[{"name": "Kanoyama", "rating": 4.6, "distance_m": 450, "open_now": true}]'),
    ("Did the Lakers win last night?", "get_game_result", "Get the score of a team's latest game.", {"team": "Los Angeles Lakers"}, '{"home": "LAL", "away": "Celtics", "home_points": 112, "away_points": 108, "final": true}'),
    ("Say 'where is the station' in German.", "translate", "Translate text into another language.", {"text": "where is the station", "target_language": "de"}, "Wo ist der Bahnhof?"),
    ("My laptop will not start, please get someone to look at it.", "create_ticket", "Open a support ticket.", {"title": "Laptop does not boot", "priority": "high"}, '{"id": "IT-4471", "state": "open", "assignee": "helpdesk", "queue": "hardware"}'),
    ("How long is the drive from Lyon to Turin?", "get_directions", "Get a route between two places.", {"origin": "Lyon", "destination": "Turin"}, '{"distance_km": 312, "duration_minutes": 225, "tolls": true, "via": "Frejus tunnel"}'),
    ("What's happening in the world today?", "get_headlines", "Get the top news stories.", {}, "Central bank holds rates steady. Floods displace thousands in the south. Summit ends without a deal."),
    ("Do you still have the blue kettle, SKU KT-2040?", "check_inventory", "Check the stock of a product.", {"sku": "KT-2040"}, '{"available": 14, "warehouse": "Reno", "reserved": 2, "restock": "weekly"}'),
    ("Wake me up in an hour and a half.", "set_timer", "Start a countdown timer.", {"minutes": 90}, "Timer started."),
    ("I want running shoes under 120 dollars.", "search_products", "Search the catalogue.", {"query": "running shoes", "max_price": 120}, '[{"name": "Nike Pegasus 41", "price": 115}, {"name": "Asics Gel Cumulus", "price": 99}]'),
    ("How many vacation days do I have?", "get_leave_balance", "Get an employee's remaining paid time off.", {}, '{"annual": 12, "sick": 5, "carried_over": 2, "expires": "December"}'),
    ("What's a good film for tonight? I like thrillers.", "recommend_movies", "Recommend movies of a genre.", {"genre": "thriller"}, '[{"title": "Prisoners", "year": 2013, "director": "Denis Villeneuve"}, {"title": "Zodiac", "year": 2007}]'),
    ("Is the checkout service healthy?", "get_metrics", "Get latency and error metrics of a service.", {"service": "checkout"}, '{"p95_ms": 182, "requests_per_second": 340, "replicas": 6, "cpu": "41%"}'),
    ("Can I send back shoes that I have worn?", "get_policy", "Get the text of a store policy.", {"topic": "returns"}, "Items can be returned within 30 days if they are unused and in their original packaging."),
    ("I need a room in Kyoto for two nights.", "search_hotels", "Search for hotels in a city.", {"city": "Kyoto", "nights": 2}, '[{"name": "Gion Ryokan", "price_per_night": 140, "stars": 4, "breakfast": true}]'),
    ("What is 15% of 2,400?", "calculator", "Evaluate an arithmetic expression.", {"expression": "2400 * 0.15"}, "360.0"),
    ("What time is it in Tokyo?", "get_current_time", "Get the current time in a time zone.", {"timezone": "Asia/Tokyo"}, "2027-01-02T22:41:00+09:00"),
]  # fmt: skip


def tool(name, description="", required=None, **properties):
    """A property is given as its schema, or as the name of its type."""
    schemas = {key: {"type": value} if isinstance(value, str) else value for key, value in properties.items()}
    required = list(schemas) if required is None else required
    return Tool(name, description, {"type": "object", "properties": schemas, "required": required})


TOOLS = [
    tool(name, description, **{key: _JSON_TYPES[type(value)] for key, value in arguments.items()})
    for _, name, description, arguments, _ in CALLS
]


def call(request, name, arguments, result="ok", tools=TOOLS, **fields):
    action = f"{name}({arguments})"
    return Interaction(
        type="tool_use",
        input=request,
        tool_name=name,
        arguments=arguments,
        action=action,
        tool_response=result,
        tools=tools,
        **fields,
    )


def session(*steps):
    """The steps as one session. Each is a model reply of its own, unless it names one."""
    for number, step in enumerate(steps, 1):
        step.model_call = step.model_call or number
    return Session(session_id="s", interactions=list(steps))
